PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/sordino demo

# The tests start the command hundreds of times, also where Python is told not to cache its bytecode.
test: .venv/installed-test
	$(BIN)/python -m compileall -q kernels rt
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy finds a package by its folder's name, so it gets a link called sordino. It also finds calls that a system lacks.
mypy = "$(CURDIR)/$(BIN)/mypy" --config-file sordino/pyproject.toml --platform $(1) --cache-dir "$(CURDIR)/.mypy_cache/$(1)" \
	sordino/__init__.pyi sordino/host.py sordino/kernels sordino/rt
lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && ln -s "$(CURDIR)" "$$links/sordino" && cd "$$links" && \
	$(call mypy,linux) sordino/bench sordino/train && $(call mypy,darwin) && $(call mypy,win32); \
	status=$$?; rm -r "$$links"; exit $$status

# DATA is a folder of speech, ENSEMBLES one of music, and SOUND_FONTS two files. docs/benchmarks.md describes them.
bench: .venv/installed-bench
	$(BIN)/python -m bench.speed
	$(if $(DATA),$(BIN)/python -m bench.quality "$(DATA)")
	$(if $(DATA),$(BIN)/python -m bench.trackers "$(DATA)")
	$(BIN)/python -m bench.separation_speed
	$(BIN)/python -m bench.hosts
	$(BIN)/python -m bench.effects
	$(BIN)/python -m bench.foreign
	$(BIN)/python -m bench.reload
	$(if $(DATA),$(BIN)/python -m bench.presets "$(DATA)")
	$(if $(DATA),$(BIN)/python -m bench.voice "$(DATA)")
	$(if $(ENSEMBLES),$(BIN)/python -m bench.separation "$(ENSEMBLES)")
	$(if $(SOUND_FONTS),$(BIN)/python -m bench.rendered $(SOUND_FONTS))
	$(if $(SOUND_FONTS),$(BIN)/python -m bench.poster $(firstword $(SOUND_FONTS)))
	$(if $(SOAK_MINUTES),$(BIN)/python -m bench.soak $(SOAK_MINUTES))
	$(BIN)/python -m bench.systems
	$(BIN)/python -m bench.everything

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
