package diagnosis

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// CommitPatience is how long a diagnosis waits for what it has read to be durable.
const CommitPatience = 2 * time.Second

// Disk is the facts about the data's disk, in bytes.
type Disk struct {
	// Free is -1 if the system cannot tell.
	Free, MinFree, Used int64
}

const freeSpace = "Free some space: trim or purge the largest streams, or enlarge the disk."

// Disk applies the rule for a disk that still takes appends.
func (r *Report) Disk(d Disk) {
	if room := max(d.Free-d.MinFree, 0); d.Free >= 0 && room < max(d.MinFree, d.Used/10, 64<<20) {
		r.add(diskNearlyFull, Warning, Finding{Count: d.Free, Next: freeSpace, Command: command("streams")},
			"The disk has %s free. Appends will be refused after another %s.", humanize.IBytes(uint64(d.Free)), humanize.IBytes(uint64(room)))
	}
}

// DiskFull reports that every stream refuses appends, for that reason.
func (r *Report) DiskFull(refusal error) {
	r.add(diskFull, Critical, Finding{Next: freeSpace, Command: command("streams")}, "No stream takes new entries, because %s.", refusal)
}

// CommitsStalled reports that a commit has not passed within CommitPatience.
func (r *Report) CommitsStalled() {
	r.add(diskStalled, Critical, Finding{Next: "Check the disk, and in a cluster the other nodes and the network."},
		"Changes have not become durable within %v, so clients are waiting for their replies.", CommitPatience)
}

// Bridge is the facts about a bridge.
type Bridge struct {
	Name, Remote string
	Connected    bool
	// Since is when Connected last changed, in Unix milliseconds.
	Since     int64
	LastError string
	// Missed counts the messages that it has dropped, set aside or lost.
	Missed int64
	// Groups has the stream and the group of each of its out routes.
	Groups [][2]string
}

// Bridge applies the rules for a bridge.
func (r *Report) Bridge(now int64, b Bridge) {
	if down := now - b.Since; !b.Connected {
		severity, reason := Info, ""
		if b.LastError != "" || down > 5*second { // otherwise it is making its first attempt
			severity = severe(down > silence, Critical, Warning)
		}
		if b.LastError != "" {
			reason = fmt.Sprintf(" The last error was %.200q.", b.LastError)
		}
		r.add(bridgeDown, severity, Finding{Name: b.Name, At: b.Since, Next: "Check the remote broker, the network and the login. The bridge keeps trying."},
			"The bridge has had no connection to %s for %s.%s", b.Remote, duration(down), reason)
	}
	if b.Missed > 0 {
		r.add(bridgeLosses, Info, Finding{Name: b.Name, Count: b.Missed, Next: "The broker's log says why."},
			"The bridge has dropped, set aside or missed %s since this broker began to serve.", counted(b.Missed, "message"))
	}
}
