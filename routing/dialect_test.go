package routing

import "testing"

func TestDialects(t *testing.T) {
	for _, test := range []struct{ backend, id, had, want string }{
		{"automq", "", "", "automq_az=z"},
		{"automq", "app", "", "automq_az=z&app"},
		{"automq", "automq_type=producer&automq_az=a&app", "a", "automq_type=producer&automq_az=z&app"},
		{"automq", "automq_az=a&automq_az=b", "a", "automq_az=z&automq_az=b"},
		{"automq", "my_automq_az=a", "", "automq_az=z&my_automq_az=a"},
		{"inkless", "app", "", "app,diskless_az=z"},
		{"inkless", "my diskless_az=a-consumer-1 x", "a-consumer-1", "my diskless_az=z x"},
		{"inkless", "team|app", "", "team|app,diskless_az=z"},
		{"inkless", "app|diskless_az=a", "", "app|diskless_az=a,diskless_az=z"},
		{"warpstream", "app,warpstream_az=a,ws_sle=true", "a", "app,warpstream_az=z,ws_sle=true"},
		{"warpstream", "app", "", "app,ws_az=z"},
		{"bufstream", "app;broker_count=1", "", "app;broker_count=1;zone=z"},
		{"kafka", "app", "", "app"},
		{"{id};az={zone}", "app", "", "app;az=z"},
		{"az={zone},{id}", "app", "", "az=z,app"},
	} {
		backend, err := ParseBackend(test.backend)
		if err != nil {
			if backend, err = TemplateBackend(test.backend); err != nil {
				t.Fatal(err)
			}
		}
		if had, got := backend.Dialect.Read(test.id), backend.Dialect.Write(test.id, "z"); had != test.had || got != test.want {
			t.Errorf("%s, %q: read %q and wrote %q, want %q and %q", test.backend, test.id, had, got, test.had, test.want)
		}
	}
	for _, template := range []string{"", "{id}", "{zone}", "{id}{zone}", "{id}-az={zone}", "{id},az={zone},{id}"} {
		if _, err := TemplateBackend(template); err == nil {
			t.Errorf("%q was taken for a template", template)
		}
	}
}
