# `make demo` and `make test` do all the set-up that they need. See docs/install.md.

BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadgroup
PINS := requirements/pins.txt

# The prefix of a sourced ROS 2, if there is one. Its Python packages must stay visible, and must not be replaced.
ROS_PREFIX := $(firstword $(foreach prefix,$(subst :, ,$(AMENT_PREFIX_PATH)),\
	$(if $(and $(wildcard $(prefix)/share/rclpy),$(wildcard $(prefix)/setup.sh)),$(prefix))))
ifdef ROS_PREFIX
# Its rclpy loads only in the Python that it was built for, whatever pyenv makes of .python-version.
PYTHON ?= $(firstword $(foreach directory,$(wildcard $(ROS_PREFIX)/lib/python3.*),\
	$(wildcard $(ROS_PREFIX)/bin/$(notdir $(directory)) /usr/bin/$(notdir $(directory)))) python3)
VENV_OPTIONS := --system-site-packages
EXTRAS := dev
else
# The newest Python that rclpy, Open3D and Ray have wheels for.
PYTHON ?= $(or $(shell command -v python$(file < .python-version)),python3)
EXTRAS := dev,standalone
endif

.PHONY: benchmark demo test test-fast lint format setup pin
.DELETE_ON_ERROR:

demo: setup
	$(BIN)/mint-ros fly $(ARGS)

test: setup
	$(PYTEST) $(ARGS)

test-fast: setup
	$(PYTEST) -m "not slow" $(ARGS)

benchmark: setup
	$(BIN)/pip install --quiet --constraint $(PINS) --editable '.[$(EXTRAS),benchmarks]'
	$(BIN)/python benchmarks/speed.py $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

setup: .venv/ready

# After adding a dependency to setup.py. The ROS wheels also list themselves under their ROS names, which pip lacks.
# torch chooses its own CUDA libraries, setup.py chooses pytest, and colcon needs its own setuptools.
pin: .venv/installed
	$(BIN)/pip freeze --local --exclude-editable \
		| grep -vE '^(cuda-|nvidia-|triton=|pytest=|setuptools=)' \
		| grep -vE '^(ament_|rclpy|rcutils|rmw_|rosidl_|[a-z_]+_(msgs|srvs|interfaces)=)' | sed 's/+cpu$$//' > $(PINS)

.venv/system: .python-version requirements/system.txt requirements/install-system.sh
	@echo "==> [1/3] System libraries and a Python environment"
	@$(PYTHON) -c 'import sys; (3, 12) <= sys.version_info < (3, 15) or sys.exit("Python 3.12 to 3.14 is needed: set PYTHON")'
	@test ! -x $(BIN)/python || $(BIN)/python -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Delete .venv: its Python is too old")'
	sh requirements/install-system.sh
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV_OPTIONS) .venv
	@touch $@

.venv/installed: .venv/system setup.py $(PINS)
	@echo "==> [2/3] Python packages"
	$(BIN)/pip install --constraint $(PINS) --editable '.[$(EXTRAS)]'
ifdef ROS_PREFIX
	@# So that the command works with nothing sourced.
	printf '#!/bin/sh\n. "%s/setup.sh"\nexec "%s/python" -P -m mint_ros.cli "$$@"\n' \
		'$(ROS_PREFIX)' '$(CURDIR)/$(BIN)' > $(BIN)/mint-ros
endif
	@touch $@

.venv/ready: .venv/installed $(wildcard mint_msgs/*.* mint_msgs/*/*)
	@echo "==> [3/3] ROS messages and the detector's weights"
	$(BIN)/mint-ros setup
	@touch $@
