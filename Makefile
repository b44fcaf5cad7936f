PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick oldest-numba lint bench

demo: .venv/installed
	$(BIN)/sordino demo

# The tests start the command hundreds of times, also where Python is told not to cache its bytecode.
test: .venv/installed-test
	$(BIN)/python -m compileall -q kernels rt
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

# The compiler builds on numba's internals. The cache is a new one, since its names leave out numba's version.
OLDEST_NUMBA = $(shell sed -n 's/.*"numba>=\([0-9.]*\),.*/\1/p' pyproject.toml)
oldest-numba: .venv/installed-test
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade --target .venv/oldest "numba==$(OLDEST_NUMBA)"
	env -u SORDINO_CACHE PYTHONPATH="$(CURDIR)/.venv/oldest" $(BIN)/pytest tests/kernels/test_dialect.py \
		tests/kernels/test_spectral.py tests/compiled/test_refusal.py tests/contract/test_plugin_mistakes.py tests/engine

# mypy finds a package by its folder's name, so it gets a link called sordino. It also finds calls that a system lacks.
mypy = "$(CURDIR)/$(BIN)/mypy" --config-file sordino/pyproject.toml --platform $(1) --cache-dir "$(CURDIR)/.mypy_cache/$(1)" \
	sordino/__init__.pyi sordino/host.py sordino/kernels sordino/rt
lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && ln -s "$(CURDIR)" "$$links/sordino" && cd "$$links" && \
	$(call mypy,linux) sordino/bench sordino/train && $(call mypy,darwin) && $(call mypy,win32); \
	status=$$?; rm -r "$$links"; exit $$status

# docs/benchmarks.md describes the variables. `everything` is last, since it fails if a requirement is missed.
BENCH := $(BIN)/python -m bench
bench: .venv/installed-bench
	$(BENCH).speed
	$(BENCH).separation_speed
	-$(BIN)/sordino latency --sweep --seconds 2 --block 32,64,128,256
	$(BENCH).hosts
	$(BENCH).effects
	$(BENCH).foreign
	$(BENCH).reload 3
	$(BENCH).systems
ifdef DATA
	$(BENCH).quality "$(DATA)"
	$(BENCH).quality "$(DATA)" --choices
	$(BENCH).trackers "$(DATA)"
	$(BENCH).echo "$(DATA)/clean"
	$(BENCH).presets "$(DATA)"
	$(BENCH).loudness "$(DATA)/clean"
	$(BENCH).false_notes "$(DATA)/noise" "$(DATA)/clean"
	$(BENCH).factorisation "$(DATA)/digits" "$(DATA)/noise"
	$(BENCH).spoken_files "$(DATA)/digits" "$(DATA)/noise"
endif
ifdef PIANOS
	$(BENCH).piano "$(PIANOS)"
	$(BENCH).notes transcribe "$(PIANOS)"/*.flac --subset ENSTDkCl
	$(BENCH).transcription "$(PIANOS)"/*mz_331_3*.flac "$(PIANOS)"/*mz_331_3*.mid
	$(if $(DATA),$(BENCH).other_sounds "$(DATA)" "$(PIANOS)")
	$(if $(DATA),$(BENCH).spoken_commands "$(DATA)" "$(PIANOS)")
endif
ifdef ENSEMBLES
	$(BENCH).separation "$(ENSEMBLES)"
	$(if $(and $(DATA),$(PIANOS)),$(BENCH).rooms "$(ENSEMBLES)" "$(PIANOS)" "$(DATA)/clean")
	$(BENCH).notes pitch "$(ENSEMBLES)"/bach10-*
	$(BENCH).notes pitch "$(ENSEMBLES)"/bach10-* --method duan-zhang
	$(BENCH).notes pitch "$(ENSEMBLES)"/bach10-* --method duan-zhang-2007
endif
ifdef SOUND_FONTS
	$(BENCH).rendered $(SOUND_FONTS)
	$(BENCH).poster $(lastword $(SOUND_FONTS))
endif
	$(if $(SOAK_MINUTES),$(BENCH).soak $(SOAK_MINUTES))
	$(BENCH).everything

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
