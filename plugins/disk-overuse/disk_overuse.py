"""A bailiff plugin that proposes every pod past its disk allowance.

It needs grpcio and the modules that protoc makes of the files in proto/.
"""

import argparse
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import eviction_pb2 as eviction
import grpc
import pod_pb2
import registration_pb2 as registration
from eviction_pb2_grpc import add_EvictionPluginServicer_to_server
from google.protobuf.message import DecodeError
from registration_pb2_grpc import add_RegistrationServicer_to_server

NAME = "disk-overuse"
OVERRIDE = "bailiff.dev/disk-allowance"
MIB = 1 << 20
UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
UNITS |= {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40}
# gRPC's default of 4 MiB is less than the pods of a full node.
MAX_REQUEST_BYTES = 256 * MIB
MAX_CALLS = 8
# Longer than the agent waits.
CALL_SECONDS = 15
LIMITS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.absolute_max_metadata_size", 16 << 10),
    ("grpc.max_allowed_incoming_connections", 16),
    ("grpc.max_concurrent_streams", MAX_CALLS),
    # Frees the place of a client that makes no call. The agent calls at least once a minute.
    ("grpc.server_handshake_timeout_ms", 120_000),
    ("grpc.max_connection_idle_ms", 120_000),
]

log = logging.getLogger(NAME)


def quantity(text: str) -> int:
    """Parses an amount such as 10Gi. Less than 1Mi is taken for a forgotten unit."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([A-Za-z]*)", text.strip())
    if not match or match[2] not in UNITS or (amount := float(match[1]) * UNITS[match[2]]) < MIB:
        raise argparse.ArgumentTypeError("not an amount of at least 1Mi, such as 10Gi")
    return int(amount)


class Registration:
    """Introduces the plugin."""

    def GetInfo(
        self, request: registration.InfoRequest, context: grpc.ServicerContext
    ) -> registration.PluginInfo:
        return registration.PluginInfo(
            type="EvictionPlugin", name=NAME, supported_versions=["v1alpha1"]
        )

    def NotifyRegistrationStatus(
        self, request: registration.RegistrationStatus, context: grpc.ServicerContext
    ) -> registration.RegistrationStatusResponse:
        if request.plugin_registered:
            log.info("registered")
        else:
            log.warning("refused: %r", request.error)
        return registration.RegistrationStatusResponse()


class DiskOveruse:
    """Judges pods one by one, so it has no threshold."""

    def __init__(self, allowance: int, token_file: str | None) -> None:
        self.allowance = allowance
        self.token_file = token_file
        self.complaints: set[str] = set()

    def GetToken(
        self, request: eviction.Empty, context: grpc.ServicerContext
    ) -> eviction.GetTokenResponse:
        token = Path(self.token_file).read_text().strip() if self.token_file else ""
        return eviction.GetTokenResponse(token=token)

    def ThresholdMet(
        self, request: eviction.GetThresholdMetRequest, context: grpc.ServicerContext
    ) -> eviction.ThresholdMetResponse:
        return eviction.ThresholdMetResponse(met_type=eviction.NOT_MET)

    def GetTopEvictionPods(
        self, request: eviction.GetTopEvictionPodsRequest, context: grpc.ServicerContext
    ) -> eviction.GetTopEvictionPodsResponse:
        return eviction.GetTopEvictionPodsResponse()

    def GetEvictPods(
        self, request: eviction.GetEvictPodsRequest, context: grpc.ServicerContext
    ) -> eviction.GetEvictPodsResponse:
        over: list[tuple[int, eviction.EvictPod]] = []
        complaints = set()
        for pod in request.active_pods:
            try:
                metadata = pod_pb2.Pod.FromString(pod).metadata
            except DecodeError as error:
                complaints.add(f"a pod: {error}")
                continue
            usage = request.measurements.pods[metadata.uid]
            if usage.protected or not usage.HasField("disk_bytes"):
                continue
            allowance = self.allowance
            if OVERRIDE in metadata.annotations:
                try:
                    allowance = quantity(metadata.annotations[OVERRIDE])
                except argparse.ArgumentTypeError as error:
                    complaints.add(f"{metadata.namespace}/{metadata.name}: {OVERRIDE} is {error}")
                    continue
            # A pod is never proposed for using what the scheduler has set aside for it.
            allowance = max(allowance, usage.disk_request_bytes)
            if usage.disk_bytes > allowance:
                used, allowed = usage.disk_bytes // MIB, allowance // MIB
                reason = f"holds {used}Mi of disk, and its allowance is {allowed}Mi"
                # Whole pods could take the reply past the agent's limit.
                name = pod_pb2.ObjectMeta(
                    name=metadata.name, namespace=metadata.namespace, uid=metadata.uid
                )
                victim = pod_pb2.Pod(metadata=name).SerializeToString()
                over.append(
                    (usage.disk_bytes - allowance, eviction.EvictPod(pod=victim, reason=reason))
                )
        for complaint in complaints - self.complaints:
            log.warning("passing over %s", complaint)
        self.complaints = complaints
        over.sort(key=lambda entry: entry[0], reverse=True)
        return eviction.GetEvictPodsResponse(evict_pods=[pod for _, pod in over], complete=True)


class Deadline(grpc.ServerInterceptor):
    """Ends a call whose request never arrives. gRPC has no setting for that."""

    def intercept_service(
        self, continuation: Callable[[Any], Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        handler = continuation(handler_call_details)

        def answer(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            timer = threading.Timer(CALL_SECONDS, context.cancel)
            timer.daemon = True
            timer.start()
            try:
                for request in requests:
                    return handler.unary_unary(request, context)
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call holds no request")
            finally:
                timer.cancel()

        # Only a streaming method is entered before its request has arrived.
        return handler and grpc.stream_unary_rpc_method_handler(
            answer, handler.request_deserializer, handler.response_serializer
        )


def serve(socket: Path, plugin: DiskOveruse, stopping: threading.Event) -> None:
    """Serves until told to stop, or until someone removes the socket."""
    server = grpc.server(
        ThreadPoolExecutor(max_workers=MAX_CALLS),
        interceptors=[Deadline()],
        options=LIMITS,
        maximum_concurrent_rpcs=MAX_CALLS,
    )
    add_RegistrationServicer_to_server(Registration(), server)
    add_EvictionPluginServicer_to_server(plugin, server)
    socket.parent.mkdir(parents=True, exist_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    while socket.exists() and not stopping.wait(1):
        pass
    # gRPC removes the socket.
    server.stop(grace=None).wait()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog=NAME,
        description="Proposes pods whose writable layers, logs and emptyDirs exceed an allowance.",
        epilog="Listens in $BAILIFF_PLUGIN_DIR; its token is in $BAILIFF_PLUGIN_TOKEN_FILE.",
    )
    parser.add_argument(
        "--allowance",
        type=quantity,
        default="10Gi",
        help=f"for a pod without the annotation {OVERRIDE} (default: %(default)s)",
    )
    allowance = parser.parse_args().allowance
    plugin = DiskOveruse(allowance, os.environ.get("BAILIFF_PLUGIN_TOKEN_FILE"))
    directory = Path(os.environ.get("BAILIFF_PLUGIN_DIR") or "/var/lib/bailiff/plugins")
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
    # Whoever can connect can ask for the token.
    os.umask(0o007)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    try:
        while not stopping.is_set():
            serve(directory / f"{NAME}.sock", plugin, stopping)
    except (OSError, RuntimeError) as error:
        sys.exit(f"{NAME}: cannot listen in {directory}: {error}")


if __name__ == "__main__":
    main()
