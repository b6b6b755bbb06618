from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class TextNeeds(_message.Message):
    __slots__ = ("ipa",)
    IPA_FIELD_NUMBER: _ClassVar[int]
    ipa: bool
    def __init__(self, ipa: bool = ...) -> None: ...
