package checker

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// decoder takes replies apart. It keeps the first error, and gives zero values for
// what is missing.
type decoder struct{ err error }

func (d *decoder) expect(ok bool, what string, v resptest.Value) bool {
	if !ok && d.err == nil {
		d.err = fmt.Errorf("%.300s where %s should be", v, what)
	}
	return ok
}

func (d *decoder) list(v resptest.Value) []resptest.Value {
	d.expect(v.Kind == '*', "a list", v)
	return v.Items
}

func (d *decoder) item(v resptest.Value, i int) resptest.Value {
	if !d.expect(i < len(v.Items), "a longer list", v) {
		return resptest.Value{}
	}
	return v.Items[i]
}

func (d *decoder) get(v resptest.Value, key string) resptest.Value {
	found := v.Get(key)
	if !d.expect(found != nil, key, v) {
		return resptest.Value{}
	}
	return *found
}

func (d *decoder) number(v resptest.Value) int {
	n, err := strconv.Atoi(v.Text)
	d.expect(err == nil && v.Kind == ':', "a number", v)
	return n
}

func (d *decoder) id(v resptest.Value) id {
	before, after, _ := strings.Cut(v.Text, "-")
	ms, msErr := strconv.ParseUint(before, 10, 64)
	seq, seqErr := strconv.ParseUint(after, 10, 64)
	d.expect(msErr == nil && seqErr == nil, "an ID", v)
	return id{ms, seq}
}

func (d *decoder) entries(v resptest.Value) (entries []entry) {
	for _, item := range d.list(v) {
		fields := d.item(item, 1)
		d.expect(len(fields.Items) == 2, "an entry with one field", item)
		entries = append(entries, entry{d.id(d.item(item, 0)), d.get(fields, field).Text})
	}
	return entries
}
