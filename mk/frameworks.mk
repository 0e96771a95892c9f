# Type checks of the Python code that imports a framework, each in an environment with that example's dependencies.

.PHONY: framework-lint

lint: framework-lint

FRAMEWORK_ENVIRONMENTS := target/frameworks
PYTHON_EXAMPLES := $(notdir $(wildcard examples/frameworks/python-*))
PYTHON_SDK := plugins/sdk/python/warren

# The SDK's adapters, by the example whose dependencies they need.
adapters-python-executor := $(filter-out %/v03.py,$(wildcard $(PYTHON_SDK)/_executor/*.py))
adapters-python-langgraph := $(wildcard $(PYTHON_SDK)/langgraph/*.py)
adapters-python-adk := $(PYTHON_SDK)/adk.py

stubs-python-executor := types-protobuf==7.37.0.20261227

# $(call check-types,ENVIRONMENT,FILES)
check-types = $(VENV)/bin/mypy --config-file tests/frameworks/mypy.ini --python-executable $(1)/bin/python \
	--cache-dir $(1)/mypy-cache $(2)

framework-lint: $(patsubst %,$(FRAMEWORK_ENVIRONMENTS)/%/installed,$(PYTHON_EXAMPLES)) target/interop/py03/installed \
		target/python-bindings/wit_world/__init__.py
	$(foreach example,$(PYTHON_EXAMPLES),$(call check-types,$(FRAMEWORK_ENVIRONMENTS)/$(example), \
		$(wildcard examples/frameworks/$(example)/*.py) $(adapters-$(example))) &&) \
	$(call check-types,target/interop/py03,$(PYTHON_SDK)/_executor/v03.py)

$(FRAMEWORK_ENVIRONMENTS)/%/installed: examples/frameworks/%/pyproject.toml | $(VENV)/installed
	python3 -m venv --clear --without-pip $(@D)
	python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
		< $< > $(@D)/requirements.txt
	$(VENV)/bin/uv pip install --quiet --system-certs --python $(@D)/bin/python --requirement $(@D)/requirements.txt $(stubs-$*)
	touch $@
