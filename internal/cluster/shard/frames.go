package shard

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
)

// srun interleaves the outputs of its tasks in one stream. Only a line of under 1,024 bytes is sure to arrive intact.
// So each task sends its stream in frames. A frame is a line with a tag, the shard's index, and some bytes in base 64.
const (
	frameTag   = "rlpipe-shard "
	frameBytes = 720 // 960 characters in base 64
)

// A FrameWriter sends what is written to it as one shard's frames.
type FrameWriter struct {
	To    io.Writer
	Index int
}

func (w FrameWriter) Write(data []byte) (int, error) {
	var lines []byte
	for piece := range slices.Chunk(data, frameBytes) {
		lines = fmt.Appendf(lines, "%s%d ", frameTag, w.Index)
		lines = base64.StdEncoding.AppendEncode(lines, piece)
		lines = append(lines, '\n')
	}
	if _, err := w.To.Write(lines); err != nil {
		return 0, err
	}
	return len(data), nil
}

// SplitFrames reads the frames of count shards, and returns each shard's stream.
// Other lines, such as those that a cluster's prolog prints, go to rest.
func SplitFrames(from io.Reader, count int, rest io.Writer) []io.Reader {
	queues := make([]*queue, count)
	streams := make([]io.Reader, count)
	for i := range queues {
		queues[i] = newQueue()
		streams[i] = queues[i]
	}
	go distributeFrames(from, queues, rest)
	return streams
}

func distributeFrames(from io.Reader, queues []*queue, rest io.Writer) {
	const bufferSize = 64 << 10
	lines := bufio.NewReaderSize(from, bufferSize)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil { // A last line without a newline is an incomplete frame, and is dropped.
			for _, q := range queues {
				q.add(nil, err)
			}
			return
		}
		index, data, isFrame := parseFrame(line)
		if isFrame && index < len(queues) {
			queues[index].add(data, nil)
		} else {
			_, _ = rest.Write(line) // If the line was a corrupt frame, the reader of that shard's stream will fail.
		}
	}
}

func parseFrame(line []byte) (index int, data []byte, isFrame bool) {
	line, tagged := bytes.CutPrefix(line, []byte(frameTag))
	line = bytes.TrimSuffix(line, []byte("\n"))
	indexText, encoded, _ := bytes.Cut(line, []byte(" "))
	index, indexErr := strconv.Atoi(string(indexText))
	data, dataErr := base64.StdEncoding.AppendDecode(nil, encoded)
	return index, data, tagged && indexErr == nil && dataErr == nil && index >= 0
}

// A queue is a pipe with an unbounded buffer. Its writer must never wait, because the frame that the merge
// needs next may come after any number of frames of other shards.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	data    bytes.Buffer
	err     error // what Read returns once data is used up
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

func (q *queue) add(data []byte, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.data.Write(data)
	q.err = err
	q.changed.Signal()
}

func (q *queue) Read(into []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.data.Len() == 0 {
		if q.err != nil {
			return 0, q.err
		}
		q.changed.Wait()
	}
	return q.data.Read(into)
}
