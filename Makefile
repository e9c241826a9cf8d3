PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUN ?= runs/quick

.PHONY: train test lab lint notebooks

# Train a chef, print its table on the test kitchens, and draw it.
train: $(VENV)/kit.installed
	$(BIN)/ocued train quick --out $(RUN)
	$(BIN)/ocued evaluate $(RUN) --gif $(RUN)/chef.gif

# Every test, and the notebooks on a small budget.
test: $(VENV)/dev.installed
	PATH="$(abspath $(BIN)):$$PATH" OCUED_SMALL=1 $(BIN)/pytest notebooks tests \
		--nbval-lax --nbval-current-env -n 2 --dist loadfile

lab: $(VENV)/notebooks.installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab notebooks

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run the notebooks on their full budget and save their outputs.
notebooks: $(VENV)/notebooks.installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python scripts/run_notebooks.py notebooks/*.ipynb

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 11) and sys.exit('Python 3.11 or newer is needed. Name it, as in: make train PYTHON=python3.12')"
	$(PYTHON) -m venv $(VENV)

# The stem is one of pyproject.toml's extras, or "kit" for none.
$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".$(if $(filter kit,$*),,[$*])"
	touch $@
