PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python -u -m ragtrack_ros.tools.demo

test: .venv/installed
	$(BIN)/ragtrack download
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: setup.py requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.14.1 torchvision==0.29.1
	$(BIN)/pip install --quiet --editable '.[ros,onnx,train,test]'
	$(BIN)/python -m ragtrack_ros.tools.build_interfaces
	touch $@
