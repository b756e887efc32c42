PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Modules are compiled on first use, not by pip. Each process would otherwise compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint gpu test-jetson models

demo: .venv/installed
	$(BIN)/ragtrack download
	$(BIN)/python -u -m ragtrack_ros.tools.demo

models: .venv/installed
	$(BIN)/ragtrack download HuggingFaceTB/SmolVLM-256M-Instruct

gpu: .venv/installed
	$(BIN)/ragtrack gpu-report $(ARGS)

# The Jetson page's install, on the oldest Python, torch and NumPy that are supported.
test-jetson: .venv-jetson/installed
	.venv-jetson/bin/python -m pytest test/test_floor.py

.venv-jetson/installed: requirements-jetson.txt requirements-base.txt
	PYENV_VERSION=3.10 python3.10 -m venv .venv-jetson
	.venv-jetson/bin/pip install --quiet --no-compile torch==2.3.1 torchvision==0.18.1 onnxruntime==1.18.1 "numpy<2" pytest hypothesis
	.venv-jetson/bin/pip install --quiet --no-compile -r requirements-jetson.txt
	touch $@

# Two processes of one thread take two thirds of the time of one process with two.
test: models
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: setup.py requirements.txt requirements-base.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[ros,train,test]'
	$(BIN)/python -m ragtrack_ros.tools.build_interfaces
	touch $@
