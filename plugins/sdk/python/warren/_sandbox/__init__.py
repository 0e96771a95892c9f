"""Adapts the interpreter and common libraries to the sandbox. Only a built plugin imports this package."""

#: The directories that a build mounts. All but the last are in the plugin too.
PROJECT_DIRECTORY = "/0"
SDK_DIRECTORY = "/1"
PACKAGES_DIRECTORY = "/2"
DATA_DIRECTORY = "/3"
BUILD_DIRECTORY = "/4"
