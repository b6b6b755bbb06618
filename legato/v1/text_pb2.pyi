from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TextNeeds(_message.Message):
    __slots__ = ("ipa", "tags", "tag_patterns", "pronunciations", "speakers", "descriptions", "keeps_punctuation", "min_chars", "assumed_language", "whole_when", "verbatim_when", "region")
    class Enclosure(_message.Message):
        __slots__ = ("opening", "closing")
        OPENING_FIELD_NUMBER: _ClassVar[int]
        CLOSING_FIELD_NUMBER: _ClassVar[int]
        opening: str
        closing: str
        def __init__(self, opening: _Optional[str] = ..., closing: _Optional[str] = ...) -> None: ...
    class Condition(_message.Message):
        __slots__ = ("option", "pattern")
        OPTION_FIELD_NUMBER: _ClassVar[int]
        PATTERN_FIELD_NUMBER: _ClassVar[int]
        option: str
        pattern: str
        def __init__(self, option: _Optional[str] = ..., pattern: _Optional[str] = ...) -> None: ...
    IPA_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    TAG_PATTERNS_FIELD_NUMBER: _ClassVar[int]
    PRONUNCIATIONS_FIELD_NUMBER: _ClassVar[int]
    SPEAKERS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    KEEPS_PUNCTUATION_FIELD_NUMBER: _ClassVar[int]
    MIN_CHARS_FIELD_NUMBER: _ClassVar[int]
    ASSUMED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    WHOLE_WHEN_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_WHEN_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    ipa: bool
    tags: _containers.RepeatedScalarFieldContainer[str]
    tag_patterns: _containers.RepeatedScalarFieldContainer[str]
    pronunciations: _containers.RepeatedScalarFieldContainer[str]
    speakers: _containers.RepeatedScalarFieldContainer[str]
    descriptions: _containers.RepeatedCompositeFieldContainer[TextNeeds.Enclosure]
    keeps_punctuation: bool
    min_chars: int
    assumed_language: str
    whole_when: _containers.RepeatedCompositeFieldContainer[TextNeeds.Condition]
    verbatim_when: _containers.RepeatedCompositeFieldContainer[TextNeeds.Condition]
    region: str
    def __init__(self, ipa: bool = ..., tags: _Optional[_Iterable[str]] = ..., tag_patterns: _Optional[_Iterable[str]] = ..., pronunciations: _Optional[_Iterable[str]] = ..., speakers: _Optional[_Iterable[str]] = ..., descriptions: _Optional[_Iterable[_Union[TextNeeds.Enclosure, _Mapping]]] = ..., keeps_punctuation: bool = ..., min_chars: _Optional[int] = ..., assumed_language: _Optional[str] = ..., whole_when: _Optional[_Iterable[_Union[TextNeeds.Condition, _Mapping]]] = ..., verbatim_when: _Optional[_Iterable[_Union[TextNeeds.Condition, _Mapping]]] = ..., region: _Optional[str] = ...) -> None: ...
