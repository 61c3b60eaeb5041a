package topology

import "testing"

func TestOneAnswerDoesNotUndoASelectorThatWasSeen(t *testing.T) {
	var s selector
	for i, step := range []struct{ named, wantIgnores bool }{{false, true}, {true, false}, {false, false}, {true, false}, {false, false}, {false, true}} {
		if s.NoteRackSelector(step.named); s.IgnoresRacks() != step.wantIgnores {
			t.Errorf("after answer %d, IgnoresRacks is not %t", i, step.wantIgnores)
		}
	}
}
