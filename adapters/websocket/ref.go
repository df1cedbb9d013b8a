package websocket

// ref is a JSON number or string, exactly as the client wrote it.
type ref string

func parseRef(key string, v value) (ref, *problem) {
	if !v.isNumber() && !v.isString() || len(v) > maxRefBytes {
		return "", badRequest("%q must be a number or string of at most %d bytes", key, maxRefBytes)
	}
	return ref(v), nil
}

// key is the same for every spelling of a string, and differs from the key of any number.
func (r ref) key() string {
	if v := value(r); v.isString() {
		return `"` + string(v.unquote())
	}
	return string(r)
}

// String returns the ref as a message shows it.
func (r ref) String() string {
	if v := value(r); v.isString() {
		return quote(value(v.unquote()))
	}
	return string(r)
}
