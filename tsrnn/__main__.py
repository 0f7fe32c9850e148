"""`python -m tsrnn` is the `tsrnn` command."""

from tsrnn._cli import main

if __name__ == "__main__":
    main(prog_name="tsrnn")
