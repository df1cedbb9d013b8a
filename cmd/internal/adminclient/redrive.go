package adminclient

import (
	"context"
	"encoding/json"
	"fmt"
)

// redriveStep is the most dead letters that one request looks at.
const redriveStep = 1000

// Redriven counts dead letters.
type Redriven struct {
	Count   int64 `json:"count"`
	Skipped int64 `json:"skipped"`
}

// Redrive sends back the dead letters from start to end. It looks at no more than limit, unless that is 0. An
// empty end means the stream's present last ID, so an entry that is dead-lettered again meanwhile is not sent
// twice. total is valid even with an error.
func (c *Client) Redrive(ctx context.Context, stream, start, end string, limit int64, progress func(int)) (total Redriven, _ error) {
	if end == "" || end == "end" {
		s, err := c.Stream(ctx, stream)
		if err != nil {
			return total, err
		}
		end = string(s.LastID)
	}
	for ctx.Err() == nil {
		request := map[string]any{"end": end, "count": redriveStep}
		if start != "" {
			request["start"] = start
		}
		if limit > 0 {
			request["count"] = min(redriveStep, limit-total.Count-total.Skipped)
		}
		body, _ := json.Marshal(request) // strings and numbers
		var step struct {
			Redriven
			Next string
		}
		// A request that is under way is finished, so that the count is right.
		if err := c.call(context.WithoutCancel(ctx), streamPath(stream, "redrive"), nil, body, &step); err != nil {
			if !failureOf(err).refused {
				err = fmt.Errorf("%w; more may have been redriven, and it is safe to run this again", err)
			}
			return total, err
		}
		total.Count, total.Skipped, start = total.Count+step.Count, total.Skipped+step.Skipped, step.Next
		progress(int(step.Count + step.Skipped))
		if start == "" || limit > 0 && total.Count+total.Skipped >= limit {
			return total, nil
		}
	}
	return total, context.Cause(ctx)
}
