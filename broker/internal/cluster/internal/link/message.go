package link

import (
	"encoding/binary"
	"fmt"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/wal"
)

// A Raft message travels as four bytes of length, big-endian, and then its protocol buffer.
const (
	maxMessage = wal.MaxBatch + 1<<20
	// maxKeptBuffer bounds the memory that a Codec holds between messages.
	maxKeptBuffer = 8 << 20
)

// Codec writes or reads messages, for one goroutine.
type Codec struct{ buffer []byte }

// Write sends messages in one write.
func (c *Codec) Write(w io.Writer, messages ...*pb.Message) (err error) {
	out := c.buffer[:0]
	for _, m := range messages {
		start := len(out)
		out, err = proto.MarshalOptions{}.MarshalAppend(append(out, 0, 0, 0, 0), m)
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-4))
	}
	c.keep(out)
	_, err = w.Write(out)
	return err
}

// Read returns the next message, and reads no byte beyond it.
func (c *Codec) Read(r io.Reader) (*pb.Message, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	size, in := int(binary.BigEndian.Uint32(length[:])), c.buffer
	if size > maxMessage {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxMessage)
	} else if size > cap(in) {
		in = make([]byte, size)
		c.keep(in)
	}
	if _, err := io.ReadFull(r, in[:size]); err != nil {
		return nil, err
	}
	m := new(pb.Message)
	return m, proto.Unmarshal(in[:size], m)
}

func (c *Codec) keep(buffer []byte) {
	if cap(buffer) <= maxKeptBuffer {
		c.buffer = buffer
	}
}
