"""What uWSGI serves: the WSGI module $LAB_MODULE, with the product's requests recorded as those to $LAB_SERVICE."""

import importlib
import io
import json
import os

import recorder

service = importlib.import_module(os.environ["LAB_MODULE"]).application


def application(environ, start_response):
    if environ.get("HTTP_USER_AGENT", "").startswith(recorder.AGENT):
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)
        method, target = environ["REQUEST_METHOD"], environ["REQUEST_URI"]
        recorder.record(os.environ["LAB_RUN"], os.environ["LAB_SERVICE"], method, target, json.loads(body or "{}"))
    return service(environ, start_response)
