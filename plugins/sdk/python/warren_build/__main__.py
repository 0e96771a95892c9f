"""`python -m warren_build TOOLCHAINS PROJECT OUTPUT_DIRECTORY`"""

import sys
from pathlib import Path

from .environment import prepare_environment
from .toolchain import BuildError, Toolchain


def main() -> None:
    toolchains, project, output_directory = map(Path, sys.argv[1:])
    try:
        prepare_environment(Toolchain(toolchains), project, output_directory)
    except BuildError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


main()
