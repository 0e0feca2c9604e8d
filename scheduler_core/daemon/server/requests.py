"""What each request of a client does. Nothing in a request is trusted."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.daemon.main_loop import MainLoop
from scheduler_core.daemon.pool_toml import PolicyFile
from scheduler_core.daemon.server.server import ClientConnection, RequestDenied
from scheduler_core.daemon.server.subscription import Subscription, send_queue
from scheduler_core.daemon.store import Store, StoreError
from scheduler_core.daemon.user_log.user_processes import UserProcesses, UserProcessLost
from scheduler_core.daemon.user_log.writer import EventLogs
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import AccountSetting, JobRef, MachineAction, SetAccount
from scheduler_core.scheduler import events
from scheduler_core.scheduler.events import Caller, NewCluster
from scheduler_core.scheduler.step import Refusal, Reply, Submitted
from scheduler_core.wire import messages
from scheduler_core.wire.frames import Message
from scheduler_core.wire.messages import expect, read_ad

_HISTORY_PAGE = 500
_MAX_POLICY_CHARACTERS = 1024**2
_MAX_ID_CHARACTERS = 64
_MAX_USERS_PER_REQUEST = 1000
_RESOLVE_SECONDS = 20
_MOST_WARNINGS = 5
_NOTHING_ADDED = ClassAd()


@dataclass
class Requests:
    """The handlers of requests. Each raises ValueError for a bad request, or RequestDenied."""

    main_loop: MainLoop
    store: Store
    policy: PolicyFile
    logs: EventLogs
    user_processes: UserProcesses
    apply_config: Callable[[PoolConfig], Awaitable[None]]
    #: Stops the daemon. Its argument says whether to kill the jobs.
    stop: Callable[[bool], Awaitable[None]]

    def __post_init__(self) -> None:
        self._handlers = {
            "hello": self._hello,
            "history": self._history,
            "reserve-cluster": self._reserve_cluster,
            "submit": self.submit,
            "act": self._act,
            "set-usage": self._set_usage,
            "reschedule": self._reschedule,
            "read-policy": self._read_policy,
            "replace-policy": self._replace_policy,
            "stop": self._stop,
        }

    async def handle(self, connection: ClientConnection, request: Message) -> None:
        kind = expect(request.get("kind"), str)
        if kind == "follow":
            await Subscription(connection, self.main_loop).serve()
        elif kind == "jobs":
            await send_queue(connection, self.main_loop, _refs(request))
        elif kind in self._handlers:
            await connection.send(await self._handlers[kind](connection.caller, request))
        else:
            raise ValueError(f"the daemon knows no request {kind[:50]!r}")

    async def _ask(self, event: events.Event) -> Reply:
        reply = await self.main_loop.ask(event)
        if isinstance(reply, Refusal):
            raise (RequestDenied if reply.is_denied else ValueError)(reply.message)
        return reply

    def _require_admin(self, caller: Caller, what: str) -> None:
        if not self.main_loop.scheduler.is_admin(caller):
            raise RequestDenied(f"only an admin of the pool may {what}")

    async def _hello(self, caller: Caller, request: Message) -> Message:
        return {"pid": os.getpid(), "user": caller.user}

    async def _history(self, caller: Caller, request: Message) -> Message:
        before, limit = (expect(request.get(name), int) for name in ("before", "limit"))
        if not 0 <= before < 2**62 or limit < 0:
            raise ValueError("the page of history is out of range")
        try:
            rows = self.store.history(_refs(request), before, min(limit, _HISTORY_PAGE))
        except StoreError as error:
            raise RequestDenied(str(error)) from None
        ads = [self.main_loop.scheduler.redacted(caller, read_ad(ad)) for _, ad in rows]
        return {
            "ads": [messages.write_ad(ad) for ad in ads],
            "next": rows[-1][0] if rows else None,
            "now": self.main_loop.now().wall,
        }

    async def _reserve_cluster(self, caller: Caller, request: Message) -> Message:
        return {"cluster": await self._ask(events.ReserveCluster(caller))}

    async def submit(self, caller: Caller, request: Message) -> Message:
        clusters = [await _read_cluster(each) for each in expect(request.get("clusters"), list)]
        commands = await self._resolve_commands(caller, clusters)
        event = events.Submit(caller, clusters, commands, _request_id(request))
        with self.logs.failures(caller.uid) as failures:
            reply = expect(await self._ask(event), Submitted)
            await self.logs.catch_up(caller.uid)
        return {"clusters": reply.clusters, "warnings": failures[:_MOST_WARNINGS]}

    async def _resolve_commands(
        self, caller: Caller, clusters: Sequence[NewCluster]
    ) -> dict[str, str]:
        if not self.main_loop.scheduler.config.applications:
            return {}
        named = {ad.string("Cmd") for each in clusters for ad in (each.common, *each.jobs)}
        commands = [command for command in named if command.startswith("/")]
        try:
            async with asyncio.timeout(_RESOLVE_SECONDS):
                answer = await self.user_processes.ask(caller.uid, {"resolve": commands})
        except (UserProcessLost, TimeoutError):
            raise RequestDenied("the executable's path could not be looked up in time") from None
        if "problem" in answer:
            raise ValueError(f"the executable's path cannot be looked up: {answer['problem']}")
        return dict(zip(commands, answer["paths"], strict=True))

    async def _act(self, caller: Caller, request: Message) -> Message:
        action, subjects = messages.read_action(request.get("action")), request.get("subjects")
        event: events.Event
        if isinstance(action, MachineAction):
            names = [expect(name, str) for name in expect(subjects, list)]
            if len(names) > messages.MAX_IDS_PER_REQUEST:
                raise ValueError("the request names too many machines")
            event = events.ActOnMachines(caller, action, names, _request_id(request))
        else:
            ids = messages.read_ids(subjects)
            event = events.ActOnJobs(caller, action, ids, _request_id(request))
        results = expect(await self._ask(event), list)
        await self.logs.catch_up(caller.uid)
        return {"results": messages.write_results(results)}

    async def _set_usage(self, caller: Caller, request: Message) -> Message:
        names = [expect(name, str) for name in expect(request.get("names"), list)]
        cores = expect(request.get("cores"), float)
        if len(names) > _MAX_USERS_PER_REQUEST:
            raise ValueError("the request names too many users")
        SetAccount(AccountSetting.USAGE, cores)  # Raises ValueError if it is out of range.
        results = expect(await self._ask(events.SetUsage(caller, names, cores)), list)
        return {"results": messages.write_results(results)}

    async def _reschedule(self, caller: Caller, request: Message) -> Message:
        await self._ask(events.Reschedule())
        return {}

    async def _read_policy(self, caller: Caller, request: Message) -> Message:
        self._require_admin(caller, "read pool.toml")
        running = self.main_loop.scheduler.config
        return {"text": self.policy.text_to_follow(running), "path": str(self.policy.path)}

    async def _replace_policy(self, caller: Caller, request: Message) -> Message:
        self._require_admin(caller, "change its policy")
        text, policy = expect(request.get("text"), str), self.policy
        if len(text) > _MAX_POLICY_CHARACTERS:
            raise ValueError(f"pool.toml may have at most {_MAX_POLICY_CHARACTERS:,} characters")
        text.encode()  # Half a surrogate pair could be applied, but not saved.
        async with policy.lock:
            saved, old, new = policy.text(), self.main_loop.scheduler.config, policy.parse(text)
            if request.get("replacing") not in (None, saved) and saved != text:
                raise RequestDenied("pool.toml has changed since it was read; look at it again")
            if not caller.is_admin and _privileged_settings(new) != _privileged_settings(old):
                raise RequestDenied(
                    "only root may change probes, plug-ins, schedds, EC2 access, pool.shared or"
                    " pool.admins"
                )
            await self.apply_config(new)
            try:
                if saved != text:
                    policy.save(text)
            except ValueError:
                await self.apply_config(old)
                raise
        return {}

    async def _stop(self, caller: Caller, request: Message) -> Message:
        self._require_admin(caller, "stop it")
        await self.stop(expect(request.get("kill_jobs"), bool))
        return {}


def _privileged_settings(config: PoolConfig) -> object:
    """The settings by which an admin could become root or another user, as through a probe."""
    routes = {(route.schedd, route.pool, route.unix_group) for route in config.routes.values()}
    ec2 = config.ec2.endpoints, config.ec2.credential_users
    return routes, ec2, config.probes, config.transfer.plugins, config.shared, config.admins


def _refs(request: Message) -> list[JobRef] | None:
    refs = request.get("refs")
    return None if refs is None else messages.read_refs(refs)


def _request_id(request: Message) -> str:
    text = expect(request.get("id", ""), str)
    if len(text) > _MAX_ID_CHARACTERS or not text.isascii() or not text.isprintable():
        raise ValueError(f"a request's id is at most {_MAX_ID_CHARACTERS} ASCII characters")
    return text


async def _read_cluster(value: object) -> NewCluster:
    cluster, jobs = expect(value, dict), []
    for count, ad in enumerate(expect(cluster.get("jobs"), list), 1):
        jobs.append(_NOTHING_ADDED if ad == {} else read_ad(ad))
        if count % 2000 == 0:
            await asyncio.sleep(0)
    number = None if cluster.get("number") is None else expect(cluster["number"], int)
    return NewCluster(read_ad(cluster.get("common")), jobs, number)
