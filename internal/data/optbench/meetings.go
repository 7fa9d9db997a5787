package optbench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

var meetingsKind = Kind{
	Name:           "meetings",
	Category:       "schedule",
	Summary:        "a timetable with the most attendees",
	measure:        "number of attendees",
	answerForm:     "[[meeting, room, start hour], ...]",
	nested:         true,
	easySizes:      sizeRange{4, 5},
	benchmarkSizes: sizeRange{8, 10},
	draw:           drawMeetings,
	newInstance:    func() instance { return new(meetings) },
}

// The hours of the working day.
const (
	dayStart = 9
	dayEnd   = 17
)

type meetings struct {
	Meetings  []meeting    `json:"meetings"`
	Seats     []int        `json:"seats"`     // the number of seats in each room
	Available [][]interval `json:"available"` // the times at which each person is available
}

type meeting struct {
	Hours     int   `json:"hours"`
	Attendees []int `json:"attendees"`
}

// An interval runs from one hour of the day to another.
type interval [2]int

func (i interval) covers(start, hours int) bool { return i[0] <= start && start <= i[1]-hours }

// A booking is one entry of an answer.
type booking struct{ meeting, room, start int }

// drawMeetings returns an instance in which at least one meeting can take place.
func drawMeetings(r *random.Stream, n int) instance {
	const maxAttendees = 4
	smallRooms := 1 + n/8
	people := 3 + n/2
	for {
		m := &meetings{Seats: append(r.Ints(smallRooms, 2, maxAttendees-1), maxAttendees)}
		for range people {
			lunch := r.IntBetween(12, 14)
			arrival := dayStart + r.IntBetween(0, 1)
			departure := dayEnd - r.IntBetween(0, 1)
			m.Available = append(m.Available, []interval{{arrival, lunch}, {lunch + 1, departure}})
		}
		for range n {
			hours := r.IntBetween(1, 2)
			size := r.IntBetween(2, maxAttendees)
			m.Meetings = append(m.Meetings, meeting{Hours: hours, Attendees: randomSubset(r, size, people)})
		}
		if len(slices.Concat(m.possibleBookings()...)) > 0 {
			return m
		}
	}
}

func (m meetings) wellFormed() bool {
	for _, entry := range m.Meetings {
		hasValidHours := entry.Hours >= 1 && entry.Hours <= largestNumber
		if !hasValidHours || checkDistinct("person", entry.Attendees, len(m.Available)) != nil {
			return false
		}
	}
	return len(m.Meetings) > 0 && len(m.Seats) > 0
}

func (m meetings) statement() string {
	var text strings.Builder
	for i, entry := range m.Meetings {
		fmt.Fprintf(&text, "Meeting %d takes %d h and needs the people %s.\n", i, entry.Hours, listText(entry.Attendees))
	}
	for person, intervals := range m.Available {
		var times []string
		for _, free := range intervals {
			times = append(times, fmt.Sprintf("from %d to %d", free[0], free[1]))
		}
		fmt.Fprintf(&text, "Person %d is available %s.\n", person, strings.Join(times, " and "))
	}
	for room, seats := range m.Seats {
		fmt.Fprintf(&text, "Room %d seats %d.\n", room, seats)
	}
	return text.String() + "Schedule some of the meetings, each at most once, starting on the hour. " +
		"A meeting needs a room that seats its people, who must all be available throughout. " +
		"No room and no person can have two meetings at once. " +
		"Make the sum of the scheduled meetings' attendees as large as you can."
}

func (m meetings) objective(a answer) (int, error) {
	var plan []booking
	for _, entry := range a {
		if len(entry) != 3 {
			return 0, errors.New("each entry must be [meeting, room, start hour]")
		}
		b := booking{meeting: entry[0], room: entry[1], start: entry[2]}
		if err := m.checkAlone(b); err != nil {
			return 0, err
		}
		for _, earlier := range plan {
			if earlier.meeting == b.meeting {
				return 0, fmt.Errorf("meeting %d occurs twice", b.meeting)
			}
			if m.conflict(earlier, b) {
				return 0, fmt.Errorf("meetings %d and %d need the same room or person at once", earlier.meeting, b.meeting)
			}
		}
		plan = append(plan, b)
	}
	return m.totalAttendees(plan), nil
}

// checkAlone returns an error if a booking is impossible even with no other booking in the plan.
func (m meetings) checkAlone(b booking) error {
	if b.meeting < 0 || b.meeting >= len(m.Meetings) {
		return fmt.Errorf("there is no meeting %d", b.meeting)
	}
	booked := m.Meetings[b.meeting]
	if b.room < 0 || b.room >= len(m.Seats) || m.Seats[b.room] < len(booked.Attendees) {
		return fmt.Errorf("room %d cannot seat meeting %d", b.room, b.meeting)
	}
	coversMeeting := func(free interval) bool { return free.covers(b.start, booked.Hours) }
	for _, person := range booked.Attendees {
		if !slices.ContainsFunc(m.Available[person], coversMeeting) {
			return fmt.Errorf("person %d is not available for meeting %d", person, b.meeting)
		}
	}
	return nil
}

// conflict reports whether two bookings are of one meeting, or need a room or a person at the same time.
func (m meetings) conflict(a, b booking) bool {
	if a.meeting == b.meeting {
		return true
	}
	first := m.Meetings[a.meeting]
	second := m.Meetings[b.meeting]
	if a.start >= b.start+second.Hours || b.start >= a.start+first.Hours {
		return false
	}
	attendsSecond := func(person int) bool { return slices.Contains(second.Attendees, person) }
	return a.room == b.room || slices.ContainsFunc(first.Attendees, attendsSecond)
}

func (m meetings) totalAttendees(plan []booking) int {
	total := 0
	for _, b := range plan {
		total += len(m.Meetings[b.meeting].Attendees)
	}
	return total
}

// possibleBookings returns, for each meeting, the bookings that it could have if it were alone.
func (m meetings) possibleBookings() [][]booking {
	possible := make([][]booking, len(m.Meetings))
	for i := range possible {
		for start := dayStart; start < dayEnd; start++ {
			for room := range m.Seats {
				b := booking{meeting: i, room: room, start: start}
				if m.checkAlone(b) == nil {
					possible[i] = append(possible[i], b)
				}
			}
		}
	}
	return possible
}

// solve is a ruin-and-rebuild search. Each round cancels about a third of the best plan, and books whatever fits.
func (m meetings) solve(r *random.Stream) answer {
	const (
		roundsPerMeeting = 40
		cancelOneIn      = 3
	)
	possible := m.possibleBookings()
	var best []booking
	for range roundsPerMeeting * len(m.Meetings) {
		plan := slices.DeleteFunc(slices.Clone(best), func(booking) bool { return r.Below(cancelOneIn) == 0 })
		for _, i := range permutation(r, len(possible)) {
			random.Shuffle(r, possible[i])
			plan = m.bookFirstThatFits(plan, possible[i])
		}
		if m.totalAttendees(plan) >= m.totalAttendees(best) {
			best = plan
		}
	}
	var entries answer
	for _, b := range best {
		entries = append(entries, []int{b.meeting, b.room, b.start})
	}
	slices.SortFunc(entries, slices.Compare)
	return entries
}

func (m meetings) bookFirstThatFits(plan, candidates []booking) []booking {
	for _, candidate := range candidates {
		if !slices.ContainsFunc(plan, func(booked booking) bool { return m.conflict(booked, candidate) }) {
			return append(plan, candidate)
		}
	}
	return plan
}
