package relay

// RawToken stands for the API key of a SASL token that has no header.
const RawToken = -1

// Pending is a request whose response is due. Responses come in order and name
// neither key nor version, so this is the only way to read them.
type Pending[N any] struct {
	Note          N
	CorrelationID int32
	Key, Version  int16
	// Step is set if the request may be one of several in an exchange that a drain must not cut.
	Step bool
	// Awaited is set if the request pump waits for the response, so that not even a drain may drop the request.
	Awaited bool
	// Spared is set if the client may not send it again, so that a drain forwards it for as long as it can be answered.
	Spared bool
}

// queue is a ring of pending requests. A response leaves it only once it has been written,
// unless another is already arriving: so while it is empty, the response pump does not touch the client.
type queue[N any] struct {
	ring        []Pending[N]
	head, count int
	// answered counts the responses so far.
	answered uint32
}

// at gives the request that has i before it.
func (q *queue[N]) at(i int) *Pending[N] { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *queue[N]) push(p Pending[N]) {
	if q.count == len(q.ring) {
		grown := make([]Pending[N], max(1, 2*q.count))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	*q.at(q.count) = p
	q.count++
}

func (q *queue[N]) pop() {
	*q.at(0) = Pending[N]{}
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.count--
	q.answered++
}
