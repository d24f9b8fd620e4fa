"""The release. It stands here, not in package metadata, so that a bare source tree knows it."""

VERSION = "0.2.0"
