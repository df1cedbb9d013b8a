package checker

// checkOrder follows checkEntries.
func (s *streamAudit) checkOrder() {
	s.checkAscending(s.now.entries, s.name)
	for _, cmd := range s.unrefused(Range, Deliver) {
		s.checkAscending(cmd.told, cmd)
	}
	latest := map[int]id{} // by client
	for _, cmd := range s.unrefused(Append) {
		id, seen := s.ids[cmd.value]
		if !seen {
			continue
		}
		if earlier := later(cmd.floor, latest[cmd.request.client]); !id.after(earlier) {
			s.report(Disorder, "%s has the ID %s, though it came after %s", cmd, id, earlier)
		}
		latest[cmd.request.client] = id
	}
}

func (s *streamAudit) checkAscending(entries []entry, source any) {
	for i := 1; i < len(entries); i++ {
		if !entries[i].id.after(entries[i-1].id) {
			s.report(Disorder, "%s has %s before %s", source, entries[i-1].id, entries[i].id)
		}
	}
}
