"""Servers on the loopback interface: a web server, and a stub that speaks MDSplus's protocol."""

import ctypes
import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import numpy as np
from mdsthin import exceptions
from mdsthin.message import Message


@contextmanager
def _running(server, **state):
    vars(server).update(state, requests=[], address=f"127.0.0.1:{server.server_address[1]}", daemon_threads=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class _Files(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.requests.append(self.path)
        if status := self.server.status_of(self.path):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        return super().send_head()

    def log_message(self, *arguments):
        pass


def web_server(folder):
    """Set its `status_of` to answer some paths with an error."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder))
    return _running(server, status_of=lambda path: None)


class _Mdsip(StreamRequestHandler):
    """Its answers follow those of a real server, for the expressions that the reader sends."""

    def handle(self):
        login, _ = self._receive()
        login.status = 1
        self.wfile.write(bytes(login))
        while self.rfile.peek(1):
            header, expression = self._receive()
            arguments = [self._receive()[1] for _ in range(header.nargs - 1)]
            self.server.requests.append((expression, *arguments))
            try:
                answer = Message(self._evaluate(expression, *arguments))
                answer.status = 1
            except exceptions.MdsException as error:
                answer = Message(str(error))
                answer.status = error.status
            self.wfile.write(answer.pack())

    def _receive(self):
        header = Message.from_buffer_copy(self.rfile.read(ctypes.sizeof(Message)))
        header.ndims = 0  # every argument is a scalar, and the login keeps its version here
        return header, header.unpack_data(bytearray(self.rfile.read(header.msglen - ctypes.sizeof(Message)))).data()

    def _evaluate(self, expression, name, argument=None):
        if expression == "TreeOpen($,$,1)":
            self.nodes = self.server.shots.get(int(argument))
            failure = exceptions.TreeNOPATH if name != "lab" else exceptions.TreeFOPENR
            return np.int32(1 if self.nodes and name == "lab" else failure.status)
        pattern = name.upper().removeprefix("\\LAB::TOP")
        paths = sorted(path for path in self.nodes if fnmatchcase(path, pattern))
        if not paths:
            raise exceptions.TreeNNF
        if expression == "getnci($,$)":
            return np.array([self._property(path, argument) for path in paths])
        if self.nodes[paths[0]] is None:
            raise exceptions.TreeNODATA
        values, *axes = self.nodes[paths[0]]
        axis, unit = axes[argument or 0]
        return {
            'data(getnci($,"RECORD"))': values,
            'data(dim_of(getnci($,"RECORD"),$))': axis,
            'units_of(dim_of(getnci($,"RECORD"),$))': unit,
        }[expression]

    def _property(self, path, name):
        node = self.nodes[path]
        return {
            "FULLPATH": f"\\LAB::TOP{path}",
            "USAGE": 8 if isinstance(node, str) else 6,
            "LENGTH": int(node is not None),
            "TIME_INSERTED": self.server.written,
        }[name]


def mdsplus_server(shots):
    """The tree `lab`. A node is text, None if empty, or (values, (dimension 0, its unit), ...)."""
    return _running(ThreadingTCPServer(("127.0.0.1", 0), _Mdsip), shots=shots, written=1)
