// Package app runs a consumer application, written once for each client library, that a test can
// script and watch.
//
//	a := app.Start(t, library, app.Options{Client: client})
//	a.Await(t, "a first record", func(e app.Event) bool { return e.Kind == app.Record })
//	a.SeekToStart(t)
//	a.Stop(t)
//	seen := a.Events()
//
// Each application is a child process that keeps its library's defaults, commits automatically and
// goes on after an error if it can. Its arguments are the topic, then key=value settings. It reads
//
//	seek start|end|UNIX-MILLISECONDS
//	pause [PARTITION...]
//	resume [PARTITION...]
//
// and at the end of its input it commits, leaves its group and exits. It prints
//
//	record PARTITION OFFSET VALUE
//	end PARTITION OFFSET
//	assigned [PARTITION...]
//	revoked [PARTITION...]
//	error CLASS MESSAGE
//	fatal CLASS MESSAGE
//	applied COMMAND
package app
