"""Uses redis-py with its default options against the empty server at HOST PORT."""

import sys
from concurrent.futures import ThreadPoolExecutor

import redis

PATIENCE = 60
ONE = (b"1-0", {b"job": b"one"})


def expect(got, want):
    if got != want:
        raise AssertionError(f"\n got {got!r}\nwant {want!r}")


def expect_fields(got, want):
    expect({name: got[name] for name in want}, want)


def expect_error(kind, text, call):
    try:
        call()
    except kind as error:
        expect(str(error)[: len(text)], text)
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def work_a_group(r):
    expect(r.xgroup_create("s", "g", "$", mkstream=True), True)
    expect_error(redis.ResponseError, "BUSYGROUP", lambda: r.xgroup_create("s", "g"))
    expect(r.xreadgroup("g", "a", {"s": ">"}, block=1), [])
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(r.xreadgroup, "g", "a", {"s": ">"}, block=PATIENCE * 1000)
        while r.info("clients")["blocked_clients"] == 0 and not blocked.done():
            pass
        expect(r.xadd("s", {"job": "one"}, id="1-0"), b"1-0")
        expect(blocked.result(), [[b"s", [ONE]]])
    expect(r.xclaim("s", "g", "b", 0, ["1-0"]), [ONE])
    expect(r.xautoclaim("s", "g", "c", 0), [b"0-0", [ONE], []])
    expect(r.xpending("s", "g")["consumers"], [{"name": b"c", "pending": 1}])
    (pending,) = r.xpending_range("s", "g", "-", "+", 10)
    expect_fields(pending, {"message_id": b"1-0", "consumer": b"c", "times_delivered": 3})


def describe(r):
    expect_fields(r.xinfo_stream("s"), {"length": 1, "groups": 1, "first-entry": ONE, "last-entry": ONE})
    full = r.xinfo_stream("s", full=True)
    expect(full["entries"], dict([ONE]))
    expect_fields(full["groups"][0], {"name": b"g", "pel-count": 1, "lag": 0})
    (group,) = r.xinfo_groups("s")
    expect_fields(group, {"name": b"g", "consumers": 3, "pending": 1, "last-delivered-id": b"1-0"})
    expect({c["name"]: c["pending"] for c in r.xinfo_consumers("s", "g")}, {b"a": 0, b"b": 0, b"c": 1})
    expect(list(r.scan_iter(_type="stream")), [b"s"])
    expect(r.info()["db0"]["keys"], 1)
    expect(r.client_info()["id"] in [int(c["id"]) for c in r.client_list()], True)


def transact(r):
    expect(r.pipeline().xack("s", "g", "1-0").xadd("done", {"raw": b"\xff\r\n"}, id="1-0").execute(), [1, b"1-0"])
    expect(r.pipeline(transaction=False).xlen("s").xrange("done").execute(), [1, [(b"1-0", {b"raw": b"\xff\r\n"})]])
    with r.pipeline() as pipe:
        pipe.watch("s")
        r.xadd("s", {"job": "two"})
        pipe.multi()
        expect_error(redis.WatchError, "Watched variable changed", pipe.delete("s").execute)
    expect(r.xlen("s"), 2)


def publish(r):
    with r.pubsub() as subscriber:
        subscriber.psubscribe("news.*")
        expect_fields(subscriber.get_message(timeout=PATIENCE), {"type": "psubscribe", "data": 1})
        expect(r.publish("news.eu", "hello"), 1)
        expect_fields(subscriber.get_message(timeout=PATIENCE), {"channel": b"news.eu", "data": b"hello"})


def main():
    r = redis.Redis(host=sys.argv[1], port=int(sys.argv[2]))
    for part in work_a_group, describe, transact, publish:
        part(r)
    print("ok")


main()
