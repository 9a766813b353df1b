"""Real Redis servers on free loopback ports: one alone, a cluster, or a master under Sentinel."""

import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def free_cluster_port():
    """A port whose cluster bus is free too. Before Redis 7, the bus cannot be moved."""
    while True:
        port = free_port()
        with socket.socket() as probe, suppress(OSError, OverflowError):
            probe.bind((HOST, port + 10_000))
            return port


def wait_until(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := condition():
                return result
        except (redis.ConnectionError, redis.TimeoutError):
            pass
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting until {what}.")
        time.sleep(0.02)


class RedisServer:
    """A durable redis-server. `config` holds further lines of redis.conf.

    `tls` is the paths of a self-signed certificate and of its key.
    """

    def __init__(self, directory, config=(), *, password=None, tls=None):
        self.directory = Path(directory)
        self.port = free_cluster_port() if "cluster-enabled yes" in config else free_port()
        self.password = password
        self.tls = tls
        self.process = None
        self._config = list(config)

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "redis.conf").write_text("\n".join([*self._settings(), *self._config]))
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    @property
    def url(self):
        return _url("", [self], "/0")

    def url_at(self, port):
        """The URL of a proxy to it."""
        return f"redis://{HOST}:{port}/0"

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Start on the same port and data as before, and wait until it answers."""
        log = self.directory / "redis.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command(), cwd=self.directory, stdout=output, stderr=output
            )
        try:
            # A long chaos run leaves a gigabyte to load, which can take minutes.
            wait_until(lambda: not self.alive or self.call("PING"), "redis-server answers", 600)
            if not self.alive:
                raise RuntimeError(f"redis-server did not start:\n{log.read_text()}")
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """End it as a crash would."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def client(self):
        tls = {}
        if self.tls:
            certificate, key = map(str, self.tls)
            tls = {"ssl_ca_certs": certificate, "ssl_certfile": certificate, "ssl_keyfile": key}
        return redis.Redis(
            HOST,
            self.port,
            password=self.password,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=30,
            ssl=bool(tls),
            ssl_check_hostname=False,
            **tls,
        )

    def call(self, *command):
        with self.client() as client:
            return client.execute_command(*command)

    def info(self, section):
        with self.client() as client:
            return client.info(section)

    def _command(self):
        return ["redis-server", "redis.conf"]

    def _settings(self):
        yield from (f"bind {HOST}", 'save ""', "appendonly yes", "appendfsync always")
        yield "repl-diskless-sync-delay 0"
        if self.password:
            yield from (f"requirepass {self.password}", f"masterauth {self.password}")
        yield from self._listening()

    def _listening(self):
        if not self.tls:
            yield f"port {self.port}"
            return
        certificate, key = self.tls
        yield from ("port 0", f"tls-port {self.port}", "tls-auth-clients optional")
        yield from (f'tls-cert-file "{certificate}"', f'tls-ca-cert-file "{certificate}"')
        yield from (f'tls-key-file "{key}"', "tls-replication yes", "tls-cluster yes")


class _Sentinel(RedisServer):
    def _command(self):
        return [*super()._command(), "--sentinel"]

    def _settings(self):
        yield f"bind {HOST}"
        if self.password:
            yield f"requirepass {self.password}"
        yield from self._listening()


class _Replicated:
    """Data servers in `nodes`, where each master has one replica."""

    def __init__(self, directory, *, password=None, tls=None):
        self.directory = Path(directory)
        self.nodes = []
        self._access = {"password": password, "tls": tls}

    def __enter__(self):
        with ExitStack() as self._running:
            self._start()
            self.wait_until_replicated()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    @property
    def masters(self):
        return self._with_role("master")

    @property
    def replicas(self):
        return self._with_role("slave")

    def master_of(self, text):
        """The master that holds a Redis key with this text in its name."""
        return next(node for node in self.masters if node.call("KEYS", f"*{text}*"))

    def replica_of(self, master):
        return next(
            node for node in self.replicas if node.info("replication")["master_port"] == master.port
        )

    def wait_until_replicated(self):
        """Wait until every master's replica holds all that was written so far."""

        def confirmed(master):
            with master.client() as client:
                client.publish("replicated", "")
                return client.wait(1, 200)

        wait_until(lambda: all(map(confirmed, self.masters)), "the replicas have caught up")

    def cut_off(self, replica):
        """Stop a replica from receiving writes, for good. It can still be promoted."""
        replica.call("CONFIG", "SET", "masterauth", "not-the-password")
        replica.call("CLIENT", "KILL", "TYPE", "master")

    def fail_over(self, master=None):
        """Kill a master and wait until its replica has taken over. Returns the dead server."""
        master = master or self.masters[0]
        replica = self.replica_of(master)
        master.kill()
        self._promote(replica)
        return master

    def heal(self):
        """Start every dead server again, and wait until each master has its replica."""
        for node in self.nodes:
            if not node.alive:
                node.start()
        wait_until(self._settled, "the servers have their roles")
        self.wait_until_replicated()

    def _with_role(self, role):
        return [n for n in self.nodes if n.alive and n.info("replication")["role"] == role]

    def _add_node(self, *config):
        node = RedisServer(self.directory / f"node-{len(self.nodes)}", config, **self._access)
        self.nodes.append(self._running.enter_context(node))
        return node


class RedisSentinel(_Replicated):
    """A master, its replica and one Sentinel."""

    NAME = "main"

    @property
    def url(self):
        password = self.sentinel.password
        parameters = [f"sentinel_password={password}"] if password else []
        return _url("+sentinel", [self.sentinel], f"/{self.NAME}/0", parameters)

    def _start(self):
        master = self._add_node()
        self._add_node(f"replicaof {HOST} {master.port}")
        wait_until(lambda: master.info("replication")["connected_slaves"], "the replica connects")
        config = [
            f"sentinel monitor {self.NAME} {HOST} {master.port} 1",
            # Long, so that a busy machine never causes a failover of its own.
            f"sentinel down-after-milliseconds {self.NAME} 60000",
            f"sentinel failover-timeout {self.NAME} 10000",
        ]
        if master.password:
            config.append(f"sentinel auth-pass {self.NAME} {master.password}")
        sentinel = _Sentinel(self.directory / "sentinel", config, **self._access)
        self.sentinel = self._running.enter_context(sentinel)
        wait_until(self._settled, "Sentinel knows the replica")

    def _settled(self):
        replicas = self.sentinel.call("SENTINEL", "REPLICAS", self.NAME)
        flags = [replica[replica.index(b"flags") + 1] for replica in replicas]
        return flags == [b"slave"] and len(self.masters) == 1

    def _promote(self, replica):
        def promoted():
            _, port = self.sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.NAME)
            return int(port) == replica.port

        setting = ("SENTINEL", "SET", self.NAME, "down-after-milliseconds")
        self.sentinel.call(*setting, 2000)
        wait_until(promoted, "Sentinel has promoted the replica")
        self.sentinel.call(*setting, 60000)


class RedisCluster(_Replicated):
    """Three masters, each with a replica."""

    @property
    def url(self):
        return _url("+cluster", self.nodes[:3], "")

    def _start(self):
        for _ in range(6):
            self._add_node(
                "cluster-enabled yes",
                "cluster-node-timeout 3000",
                "cluster-replica-validity-factor 0",
                # Until `fail_over`, so that a busy machine never causes a failover of its own.
                "cluster-replica-no-failover yes",
            )
        masters, replicas = self.nodes[:3], self.nodes[3:]
        for number, node in enumerate(self.nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, master in enumerate(masters):
            slots = range(16384 * number // 3, 16384 * (number + 1) // 3)
            master.call("CLUSTER", "ADDSLOTS", *slots)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                node.call("CLUSTER", "MEET", HOST, other.port)
        wait_until(self._serving, "the nodes have met")
        for master, replica in zip(masters, replicas, strict=True):
            replica.call("CLUSTER", "REPLICATE", master.call("CLUSTER", "MYID"))
        wait_until(self._settled, "the nodes know the replicas")
        self._set_node_timeout(60_000)

    def _set_node_timeout(self, milliseconds):
        for node in self.nodes:
            if node.alive:
                node.call("CONFIG", "SET", "cluster-node-timeout", milliseconds)

    def _serving(self):
        live = [node for node in self.nodes if node.alive]
        return all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in live)

    def _settled(self):
        views = [node.call("CLUSTER", "NODES") for node in self.nodes]
        agreed = all(view.count(b"slave") == 3 and b"fail " not in view for view in views)
        return agreed and self._serving()

    def _promote(self, replica):
        self._set_node_timeout(3000)
        replica.call("CONFIG", "SET", "cluster-replica-no-failover", "no")
        wait_until(lambda: replica in self.masters and self._serving(), "the replica is elected")
        replica.call("CONFIG", "SET", "cluster-replica-no-failover", "yes")


def _url(mode, servers, path, parameters=()):
    password, tls = servers[0].password, servers[0].tls
    login = f":{password}@" if password else ""
    query = "&".join([*parameters, *([f"ssl_ca_certs={tls[0]}"] if tls else [])])
    hosts = ",".join(server.address for server in servers)
    return f"{'rediss' if tls else 'redis'}{mode}://{login}{hosts}{path}{query and '?'}{query}"


def with_parameters(url, **parameters):
    query = "&".join(f"{name}={value}" for name, value in parameters.items())
    return f"{url}{'&' if '?' in url else '?'}{query}"
