package store

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/recovery"
)

// Rebuild makes plan the checkpoint and replaces the log that survey describes
// with an empty one. It returns what it has set aside, even with an error. A plan
// that it refuses changes nothing; otherwise it can be called once.
func (e *Examination) Rebuild(plan *checkpoint.Plan, survey *recovery.Survey) (setAside []string, err error) {
	if err := e.writable(); err != nil {
		return nil, err
	}
	if last := max(e.LastIndex(), survey.Last); plan.Index <= last {
		return nil, fmt.Errorf("the plan's index is %d, and must be above %d", plan.Index, last)
	}
	if err := e.checkPlan(plan); err != nil {
		return nil, err
	}
	for _, number := range e.DamagedFiles {
		if _, ok := find(plan.Files, number); ok {
			return nil, fmt.Errorf("the plan keeps block file %d, which is damaged", number)
		}
	}
	defer e.Close()
	if setAside, err = e.LinkAside(e.pathsToSetAside(survey)); err == nil {
		err = e.replace(plan)
	}
	if err != nil {
		return setAside, fmt.Errorf("repairing %s: %w; fix the cause, then run `weir repair` again", e.Path, err)
	}
	return setAside, nil
}

// pathsToSetAside returns the files that a repair must keep in set-aside/.
func (e *Examination) pathsToSetAside(survey *recovery.Survey) []string {
	paths := survey.PathsToSetAside()
	for _, damage := range e.Damage {
		paths = append(paths, damage.Path)
	}
	// If the manifest or the log is in doubt, an unlisted file may hold data that matters.
	if len(survey.Damage) > 0 || e.StaleManifest != nil || e.Damage.Has(e.manifestPath()) {
		paths = append(paths, e.contents.unlisted(e.record)...)
	}
	slices.Sort(paths)
	return paths
}

// replace writes the plan and starts an empty log. It deletes nothing that the old
// checkpoint or log needs until the plan's manifest is durable.
func (e *Examination) replace(plan *checkpoint.Plan) error {
	target := recovery.Checkpoint{LogID: e.id, Index: plan.Index}
	if err := e.StageRestart(target); err != nil {
		return err
	}
	// Make both copies of the manifest agree, so that neither lists a file name that the plan
	// will use. An existing file with such a name may have a hard link in set-aside/, so it
	// must be unlinked and not overwritten.
	if err := e.prepare(); err != nil {
		return err
	}
	if err := e.remove(e.contents.unlisted(e.record)...); err != nil {
		return err
	}
	if err := e.write(plan, true); err != nil {
		return err
	}
	if err := e.Restart(target); err != nil {
		return err
	}
	found, err := e.list()
	if err != nil {
		return err
	}
	return e.remove(found.unlisted(e.record)...)
}
