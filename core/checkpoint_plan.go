package core

// A plan must describe the state between two batches, so its end needs the engine's lock. When
// much has changed, most of it is saved beforehand, in passes that let other operations run. What
// changes after it was saved is marked as unsaved again, and its later sections replace the earlier.

import (
	"math"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A saver counts its work in sections. A stream's blocks count as workPerStream, and a long
// value counts as one more for each bytesPerWork. Sorting delayed entries counts as one for each ticketsPerWork.
const (
	workPerStream  = 2
	bytesPerWork   = 256
	ticketsPerWork = 4
)

// saver writes the sections of one checkpoint.
type saver struct {
	e          *Engine
	sections   *checkpoint.Sections
	moving     bool   // the streams have yet to move their blocks out of some files
	key, value []byte // scratch; key is empty

	work, pauseAt, workPerPause int
	pause                       func()
}

// startPlan returns the saver of the plan in progress, and starts one if there is none.
func (e *Engine) startPlan(move []uint64, merge int64) *saver {
	if e.saver == nil {
		// Effects that remove something add their sections to the same list.
		e.saver = &saver{e: e, sections: e.sections, moving: len(move) > 0, key: make([]byte, 0, 64)}
		e.blocks.StartPlan(move, merge)
	}
	return e.saver
}

func (e checkpointSource) PlanAhead(move []uint64, merge int64, workPerPause int, pause func()) {
	if !e.hasWork(workPerPause, len(move) > 0) {
		return
	}
	w := e.startPlan(move, merge)
	w.workPerPause, w.pause = workPerPause, pause
	for previous := math.MaxInt; ; previous = w.work {
		w.work, w.pauseAt = 0, workPerPause
		if w.savePass(); w.work < workPerPause || w.work > previous/4*3 {
			return
		}
	}
}

// hasWork estimates whether the next plan has at least that much work.
func (e *Engine) hasWork(work int, moving bool) bool {
	const pendingPerWork = 32
	work -= workPerStream*len(e.streamsToSave(moving)) + len(e.states.unsaved) + int(e.values.unsavedBytes/sectionOverhead/2)
	for _, s := range e.unsaved {
		if s.deferred != nil {
			work -= s.deferred.schedule.Len() / pendingPerWork
		}
		if s.bySubject != nil {
			work -= s.bySubject.Unsaved() * workPerIndexPage
		}
		for i := 0; i < len(s.numbered) && work > 0; i++ {
			if g := s.numbered[i]; g.unsaved {
				work -= 1 + g.pending.Len()/pendingPerWork
			}
		}
		if work <= 0 {
			break
		}
	}
	return work <= 0
}

func (e *Engine) streamsToSave(moving bool) map[uint64]*stream {
	if moving {
		return e.byNumber
	}
	return e.unsaved
}

func (e checkpointSource) Plan(move []uint64, merge int64) (*checkpoint.Plan, func()) {
	if len(e.batch) > 0 {
		panic("core: a checkpoint was planned in the middle of a batch")
	}
	w := e.startPlan(move, merge)
	w.pauseAt = math.MaxInt
	w.savePass()
	w.endValues()
	w.save([]byte{tagEngine}, wire.AppendNumbers(nil, e.lastNumber))
	e.saver, e.sections = nil, new(checkpoint.Sections)

	plan := &checkpoint.Plan{Manifest: checkpoint.Manifest{Index: e.open - 1}, Sections: w.sections}
	return plan, e.blocks.EndPlan(plan)
}

// savePass saves at least what was unsaved when it began.
func (w *saver) savePass() {
	for _, s := range w.e.streamsToSave(w.moving) {
		w.work += workPerStream
		w.saveStream(s)
		w.mayPause()
	}
	w.moving = false
	for key := range w.e.states.unsaved {
		w.saveState(key)
		w.mayPause()
	}
	w.saveValues()
}

// mayPause lets other operations run if enough work has been done since they last could. The more
// they change, the longer the next stretch of work is, so that each pass has less to do than the last.
func (w *saver) mayPause() {
	if w.work < w.pauseAt {
		return
	}
	const workPerChange = 8
	unsaved := func() int { return len(w.e.unsaved) + len(w.e.states.unsaved) + len(w.e.values.unsaved) }
	before := unsaved()
	w.pause()
	w.pauseAt = w.work + w.workPerPause + workPerChange*max(unsaved()-before, 0)
}
