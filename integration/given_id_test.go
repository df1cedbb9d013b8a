package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/weirmq/weir/internal/testkit/accesstest"
)

func TestWriterCannotUseUpAStreamsIDs(t *testing.T) {
	t.Parallel()
	const last = "18446744073709551615-18446744073709551615"
	w := startWeir(t, listening("")+accesstest.Users)
	writer := w.dialAs("writer")
	for _, id := range []string{last, "18446744073709551615-*"} {
		expectContains(t, writer.Do("XADD", "s", id, "n", "1").Text, "NOPERM")
	}

	socket, _, err := websocket.DefaultDialer.DialContext(t.Context(), webSocketURL(w), nil)
	must(t, err)
	defer socket.Close()
	var reply struct{ Code string }
	for _, request := range []string{
		`{"op":"auth","ref":0,"user":"writer","password":"` + accesstest.Password + `"}`,
		`{"op":"publish","ref":1,"stream":"s","id":"` + last + `","fields":{"n":1}}`,
	} {
		must(t, socket.WriteMessage(websocket.TextMessage, []byte(request)))
		must(t, socket.ReadJSON(&reply))
	}
	expectEqual(t, "WebSocket's code", reply.Code, "no_perm")

	answer, err := http.Post("http://writer:"+accesstest.Password+"@"+w.addr("admin")+"/api/v1/streams/s/entries", "application/json",
		strings.NewReader(`{"id":"`+last+`","fields":{"n":1}}`))
	must(t, err)
	defer answer.Body.Close()
	expectEqual(t, "the status", answer.StatusCode, http.StatusForbidden)

	writer.Expect("XADD s 18446744073709551614-18446744073709551615 n 1", `"18446744073709551614-18446744073709551615"`)
	writer.Expect("XADD s * n 1", `"18446744073709551615-0"`)
	w.dialAs("manager").Expect("XADD s "+last+" n 1", `"`+last+`"`)
}
