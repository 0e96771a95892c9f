# The Python environment that holds the linters, pytest and the C compiler.

tools: $(VENV)/installed

$(VENV)/installed: mk/venv.mk plugins/sdk/python/warren_build/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet ruff==0.17.9 mypy==2.5.0 pytest==9.2.0 ziglang==0.17.1 \
		--requirement plugins/sdk/python/warren_build/requirements.txt
	touch $@
