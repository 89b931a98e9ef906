package integration_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/crdset/go-crdset/discovery/discoverytest"
)

func TestAFunctionThatAlwaysFailsIsNeverHealthyDuringARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newGate(t, discoverytest.New(widget))
		var mended atomic.Bool
		must(t, gate.Add("f", func(ctx context.Context) error {
			if mended.Load() {
				return block(ctx)
			}
			time.Sleep(5 * time.Second)
			return errors.New("boom")
		}, widget))
		run(t, gate)
		pass(5 * time.Second)
		for range 1000 {
			wantError(t, gate.Healthy(nil), "f is failing: boom")
			pass(100 * time.Millisecond)
		}
		mended.Store(true)
		pass(time.Minute)
		must(t, gate.Healthy(nil))
	})
}
