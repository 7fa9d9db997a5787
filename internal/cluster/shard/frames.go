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

// srun joins its tasks' outputs, and keeps apart only whole lines of under 1,024 bytes. So each task
// sends its stream in frames: lines with a tag, its index, and some bytes in base 64.
const (
	frameTag   = "rlpipe-shard "
	frameBytes = 720
)

// A FrameWriter sends what is written to it as one shard's frames.
type FrameWriter struct {
	To    io.Writer
	Index int
}

func (w FrameWriter) Write(data []byte) (int, error) {
	var lines []byte
	for piece := range slices.Chunk(data, frameBytes) {
		lines = append(base64.StdEncoding.AppendEncode(fmt.Appendf(lines, "%s%d ", frameTag, w.Index), piece), '\n')
	}
	if _, err := w.To.Write(lines); err != nil {
		return 0, err
	}
	return len(data), nil
}

// SplitFrames gives each shard's stream. Other lines, such as those of a site's prolog, go to rest.
func SplitFrames(from io.Reader, count int, rest io.Writer) []io.Reader {
	queues, readers := make([]*queue, count), make([]io.Reader, count)
	for i := range queues {
		queues[i] = &queue{}
		queues[i].changed.L, readers[i] = &queues[i].mu, queues[i]
	}
	go func() {
		lines := bufio.NewReaderSize(from, 1<<16)
		for {
			line, err := lines.ReadBytes('\n')
			if index, data, ok := parseFrame(line); ok && index < count {
				queues[index].add(data, nil)
			} else if err == nil {
				_, _ = rest.Write(line) // a damaged frame shows as a damaged stream
			}
			if err != nil {
				for _, q := range queues {
					q.add(nil, err)
				}
				return
			}
		}
	}()
	return readers
}

func parseFrame(line []byte) (index int, data []byte, ok bool) {
	line, tagged := bytes.CutPrefix(line, []byte(frameTag))
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	number, text, _ := bytes.Cut(line, []byte(" "))
	index, indexErr := strconv.Atoi(string(number))
	data, dataErr := base64.StdEncoding.AppendDecode(nil, text)
	return index, data, tagged && whole && indexErr == nil && dataErr == nil && index >= 0
}

// A queue never makes its writer wait, as the frame that is needed next may lie behind any number of others.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	data    bytes.Buffer
	err     error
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
