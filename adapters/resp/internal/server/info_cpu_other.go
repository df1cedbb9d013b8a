//go:build !unix

package server

// infoCPU reports nothing, because this system has no getrusage.
func infoCPU(*client, *report) {}
