"""Reads a multipart form that holds one recording."""

from fastapi import Request
from starlette.datastructures import UploadFile

from legato.errors import InvalidRequestError
from legato_gateway.api.json_input import M, parse
from legato_gateway.api.server.scratch import needing_room


async def read_upload(
    request: Request, kind: type[M], file_field: str, *, unless: str = ""
) -> tuple[M, bytes, str]:
    """Return the fields, the recording and its media type. A form that has the field `unless` needs none."""
    with needing_room("send a smaller file"):
        async with request.form(max_files=1, max_fields=16) as form:
            fields = {key: value for key, value in form.items() if isinstance(value, str) and value.strip()}
            upload, file = parse(kind, fields), form.get(file_field)
            if isinstance(file, UploadFile) and (audio := await file.read()):
                return upload, audio, file.content_type or ""
    if unless and unless in fields:
        return upload, b"", ""
    advice = f"send a file as {file_field}" + (f", or else {unless}" if unless else "")
    raise InvalidRequestError(
        f"{file_field} is empty" if isinstance(file, UploadFile) else advice, param=file_field
    )
