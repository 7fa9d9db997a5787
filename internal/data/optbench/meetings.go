package optbench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

const dayStart, dayEnd = 9, 17

type meetings struct {
	Meetings  []meeting  `json:"meetings"`
	Seats     []int      `json:"seats"`     // of each room
	Available [][][2]int `json:"available"` // each person's stretches of time, from one hour to another
}

type meeting struct {
	Hours     int   `json:"hours"`
	Attendees []int `json:"attendees"`
}

// A booking is a meeting, a room and a start.
type booking = []int

func drawMeetings(r *random.Stream, n int) instance {
	for {
		m := &meetings{Seats: append(r.Ints(1+n/8, 2, 3), 4)}
		people := 3 + n/2
		for range people {
			pause := r.IntBetween(12, 14)
			m.Available = append(m.Available, [][2]int{{dayStart + r.IntBetween(0, 1), pause}, {pause + 1, dayEnd - r.IntBetween(0, 1)}})
		}
		for range n {
			m.Meetings = append(m.Meetings, meeting{r.IntBetween(1, 2), some(r, r.IntBetween(2, 4), people)})
		}
		if slices.ContainsFunc(m.options(), func(bookings []booking) bool { return len(bookings) > 0 }) {
			return m
		}
	}
}

func (m meetings) wellFormed() bool {
	return len(m.Meetings) > 0 && len(m.Seats) > 0 && !slices.ContainsFunc(m.Meetings, func(one meeting) bool {
		return one.Hours < 1 || one.Hours > largestNumber || distinct("person", one.Attendees, len(m.Available)) != nil
	})
}

func (m meetings) statement() string {
	return lines(len(m.Meetings), func(i int) string {
		return fmt.Sprintf("Meeting %d takes %d h and needs the people %s.", i, m.Meetings[i].Hours, listText(m.Meetings[i].Attendees))
	}) + lines(len(m.Available), func(i int) string {
		var stretches []string
		for _, s := range m.Available[i] {
			stretches = append(stretches, fmt.Sprintf("from %d to %d", s[0], s[1]))
		}
		return fmt.Sprintf("Person %d is available %s.", i, strings.Join(stretches, " and "))
	}) + lines(len(m.Seats), func(i int) string { return fmt.Sprintf("Room %d seats %d.", i, m.Seats[i]) }) +
		"Schedule some of the meetings, each at most once, starting on the hour. A meeting needs a room that seats its people, who must all be available throughout. " +
		"No room and no person can have two meetings at once. Make the sum of the scheduled meetings' attendees as large as you can."
}

// check says why a booking is impossible even alone.
func (m meetings) check(b booking) error {
	if len(b) != 3 {
		return errors.New("each entry must be [meeting, room, start hour]")
	}
	if b[0] < 0 || b[0] >= len(m.Meetings) {
		return fmt.Errorf("there is no meeting %d", b[0])
	}
	one, room, start := m.Meetings[b[0]], b[1], b[2]
	if room < 0 || room >= len(m.Seats) || m.Seats[room] < len(one.Attendees) {
		return fmt.Errorf("room %d cannot seat meeting %d", room, b[0])
	}
	for _, person := range one.Attendees {
		if !slices.ContainsFunc(m.Available[person], func(s [2]int) bool { return s[0] <= start && start <= s[1]-one.Hours }) {
			return fmt.Errorf("person %d is not available for meeting %d", person, b[0])
		}
	}
	return nil
}

// clash reports whether two bookings are of one meeting, or need a room or a person at the same time.
func (m meetings) clash(a, b booking) bool {
	first, second := m.Meetings[a[0]], m.Meetings[b[0]]
	if a[2] >= b[2]+second.Hours || b[2] >= a[2]+first.Hours {
		return a[0] == b[0]
	}
	return a[0] == b[0] || a[1] == b[1] || slices.ContainsFunc(first.Attendees, func(person int) bool { return slices.Contains(second.Attendees, person) })
}

func (m meetings) objective(a answer) (int, error) {
	for i, b := range a {
		if err := m.check(b); err != nil {
			return 0, err
		}
		for _, earlier := range a[:i] {
			if earlier[0] == b[0] {
				return 0, fmt.Errorf("meeting %d occurs twice", b[0])
			}
			if m.clash(earlier, b) {
				return 0, fmt.Errorf("meetings %d and %d need the same room or person at once", earlier[0], b[0])
			}
		}
	}
	return m.attendees(a), nil
}

func (m meetings) attendees(plan answer) int {
	total := 0
	for _, b := range plan {
		total += len(m.Meetings[b[0]].Attendees)
	}
	return total
}

// options lists the bookings that each meeting could have if it were alone.
func (m meetings) options() [][]booking {
	options := make([][]booking, len(m.Meetings))
	for i := range options {
		for start := dayStart; start < dayEnd; start++ {
			for room := range m.Seats {
				if b := (booking{i, room, start}); m.check(b) == nil {
					options[i] = append(options[i], b)
				}
			}
		}
	}
	return options
}

// solve cancels about a third of the plan, and books whatever fits, over and over.
func (m meetings) solve(r *random.Stream) answer {
	options := m.options()
	var best answer
	for range 40 * len(m.Meetings) {
		plan := slices.DeleteFunc(slices.Clone(best), func(booking) bool { return r.Below(3) == 0 })
		for _, i := range shuffled(r, len(options)) {
			random.Shuffle(r, options[i])
			for _, b := range options[i] {
				if !slices.ContainsFunc(plan, func(booked booking) bool { return m.clash(booked, b) }) {
					plan = append(plan, b)
					break
				}
			}
		}
		if m.attendees(plan) >= m.attendees(best) {
			best = plan
		}
	}
	slices.SortFunc(best, slices.Compare)
	return best
}
