"""Uses redis-py's Lock against the empty server at HOST:PORT."""

import sys
from concurrent.futures import ThreadPoolExecutor

import redis
from redis.exceptions import LockNotOwnedError

r = redis.Redis.from_url("redis://" + sys.argv[1])


def expect_not_owned(call):
    try:
        call()
    except LockNotOwnedError:
        return
    raise AssertionError("a lock that was lost could still be used")


def extend_and_release():
    lock = r.lock("report", timeout=1000)
    assert lock.acquire(blocking=False) and lock.owned()
    assert not r.lock("report").acquire(blocking=False)
    lock.extend(2000)
    assert 2000 < r.ttl("report") <= 3000
    lock.extend(500, replace_ttl=True)
    assert 0 < r.ttl("report") <= 500
    lock.reacquire()
    assert 500 < r.ttl("report") <= 1000
    r.script_flush()  # as after a restart: the client must load its script again
    lock.release()
    assert not lock.locked()


def take_over_after_expiry():
    slow, other = r.lock("job", timeout=0.05), r.lock("job", sleep=0.01)
    assert slow.acquire() and other.acquire(blocking_timeout=60)
    expect_not_owned(lambda: slow.extend(1))
    expect_not_owned(slow.release)
    assert other.owned()


def work_once_each():
    """Workers share a stream that has every order twice. A guard drops the copies, and a lock protects the total."""
    r.xgroup_create("orders", "billing", mkstream=True)
    for order in 2 * list(range(1, 21)):
        r.xadd("orders", {"order": order})

    def work(name):
        while batch := r.xreadgroup("billing", name, {"orders": ">"}, count=1):
            ((entry, fields),) = batch[0][1]
            if r.set(b"seen:" + fields[b"order"], name, nx=True, ex=3600):
                with r.lock("total:lock", timeout=60, sleep=0.001):
                    r.set("total", int(r.get("total") or 0) + int(fields[b"order"]))
            r.xack("orders", "billing", entry)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, "abcd"))
    assert r.get("total") == b"210", r.get("total")
    assert r.xpending("orders", "billing")["pending"] == 0


extend_and_release()
take_over_after_expiry()
work_once_each()
print("ok")
