package xla

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

func randomBytes(count int, seed byte) []byte {
	data := make([]byte, count)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// The two tests together cover what ranks on GPUs say to each other, as far as it can run without NCCL.
func TestAChunkComesFromTheFirstDeviceAlone(t *testing.T) {
	device, err := Open("cpu", 2)
	if err != nil {
		t.Fatal(err)
	}
	sent := randomBytes(1001, 0)
	for collective, length := range map[chunkCollective]int{sumChunks: chunkBytes, joinChunks: 2 * chunkBytes} {
		received, err := device.Mesh().exchangeChunk(collective, sent)
		if err != nil || !bytes.Equal(received, withLength(sent, length)) {
			t.Errorf("collective %d gives %d other bytes, and %v", collective, len(received), err)
		}
	}
}

func TestLongMessagesPassBetweenRanksWithTwoDevices(t *testing.T) {
	const length = 2*chunkBytes + 3
	messages := [][]byte{randomBytes(length, 0), randomBytes(length, 1)}
	inboxes := []chan []byte{make(chan []byte, 1), make(chan []byte, 1)}
	var ranks errgroup.Group
	for rank := range messages {
		exchange := func(collective chunkCollective, sent []byte) ([]byte, error) {
			var chunks [2][]byte // each is followed by the zeros of its rank's second device
			chunks[rank] = withLength(sent, 2*chunkBytes)
			inboxes[1-rank] <- slices.Clone(chunks[rank])
			chunks[1-rank] = <-inboxes[rank]
			if collective == joinChunks {
				return slices.Concat(chunks[:]...), nil
			}
			sum := make([]byte, chunkBytes)
			for i := range sum {
				sum[i] = chunks[0][i] + chunks[1][i]
			}
			return sum, nil
		}
		host := &platform{firstReplica: 2 * rank, replicas: 4}
		m := deviceMessenger{Mesh: host.addDevices(2).Mesh(), exchange: exchange}
		ranks.Go(func() error {
			data := slices.Clone(messages[rank])
			whole := make([]byte, 2*length)
			if err := m.AllGather(data, whole); err != nil {
				return err
			}
			err := m.Broadcast(data)
			if !bytes.Equal(whole, slices.Concat(messages...)) || !bytes.Equal(data, messages[0]) {
				t.Errorf("rank %d got other bytes", rank)
			}
			return err
		})
	}
	if err := ranks.Wait(); err != nil {
		t.Fatal(err)
	}
}
