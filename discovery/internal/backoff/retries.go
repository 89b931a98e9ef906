package backoff

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstRetryDelay = 100 * time.Millisecond
	lastRetryDelay  = 30 * time.Second
	retryJitter     = 0.2
	// A call that ran this long did not fail for the same reason as last time.
	resetAfter = 5 * time.Minute
	// A retry has recovered once it has lasted a second longer than the call that failed, or this long.
	longestRecovery = 30 * time.Second
)

// Retries paces the calls of a function that may fail. Its zero value is ready.
type Retries struct {
	delays   wait.Backoff
	began    time.Time
	recovery time.Duration
}

// Begin marks the start of a call. It returns the time from which that call counts as recovered.
func (r *Retries) Begin() time.Time {
	r.began = time.Now()
	return r.began.Add(r.recovery)
}

// Wait logs the call's failure, and reports whether the delay passed before the context ended.
func (r *Retries) Wait(ctx context.Context, failure error) bool {
	lasted := time.Since(r.began)
	if r.recovery == 0 || lasted >= resetAfter {
		r.delays = Between(firstRetryDelay, lastRetryDelay, 2)
	}
	r.recovery = min(lasted+time.Second, longestRecovery)
	delay := r.delays.Step()
	logr.FromContextOrDiscard(ctx).Error(failure, "Failed", "retryIn", delay)
	return Sleep(ctx, min(wait.Jitter(delay, retryJitter), lastRetryDelay))
}

// Call turns a panic into an error. The function's context ends when it returns, so that what a
// failed call left running does not overlap the next one.
func Call(ctx context.Context, function func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			logr.FromContextOrDiscard(ctx).Error(err, "Recovered", "stack", string(debug.Stack()))
		}
	}()
	return function(ctx)
}
