package core

import "github.com/weirmq/weir/core/internal/wire"

// replayOnValue applies an effect on a value that follows a gap in the log, as far as it makes sense without the
// lost batches. encoded is the effect's values. A value may then lack the changes that were lost.
func (r *logRepair) replayOnValue(k kind, encoded []byte) {
	if k == dropValues {
		r.DeleteAllValues()
		return
	}
	values := wire.Reader{Rest: encoded}
	name := string(values.Bytes())
	v := r.e.values.get(name)
	switch creates := map[kind]KeyType{setString: StringKey, setFields: HashKey, setScores: SortedSetKey}[k]; {
	case creates != NoKey:
		if r.freeName(name); v != nil && v.typ != creates {
			r.DeleteValue(name) // a lost batch must have removed it
		}
	case v == nil, k == removeElements && v.elements == nil:
		return
	case k == writeString && (v.typ != StringKey || !r.rewritten[v]):
		return // it would make a string that never was
	case k == renameValue:
		to := string(values.Bytes())
		r.freeName(to)
		r.DeleteValue(to)
	}
	if r.emit(append(r.start(k), encoded...)); k == setString {
		r.rewritten[r.e.values.get(name)] = true
	}
}
