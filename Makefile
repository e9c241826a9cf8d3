PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUN ?= runs/quick
OUT ?= build/$@
WORKERS ?= 2
# The tests start Python dozens of times, so it may keep its bytecode.
PYTEST := PATH="$(abspath $(BIN)):$$PATH" PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n $(WORKERS) --dist loadfile

.PHONY: train test check lab lint notebooks course mark site

# Train a chef, print its table on the test kitchens, and draw it.
train: $(VENV)/kit.installed
	$(BIN)/ocued train quick --out $(RUN)
	$(BIN)/ocued evaluate $(RUN) --gif $(RUN)/chef.gif

# Every test, and the notebooks with their solutions on a small budget.
test: $(VENV)/dev.installed
	$(BIN)/python scripts/course.py solved
	$(PYTEST) build/solved tests --nbval-lax --nbval-current-env

# For use while editing: lint, types, and the tests that are quick.
check: lint
	$(PYTEST) tests --quick -rfE

lab: $(VENV)/notebooks.installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab notebooks

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run the notebooks on their full budget and save their outputs.
notebooks: $(VENV)/dev.installed
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python scripts/run_notebooks.py notebooks/*.ipynb notebooks/labs/*.ipynb

# A hand-out copy of the notebooks, which installs the kit from SOURCE and has no solutions.
course: export COURSE_SOURCE := $(value SOURCE)
course: $(VENV)/notebooks.installed
	$(BIN)/python scripts/course.py hand-out --source="$$COURSE_SOURCE" --out="$(OUT)"

# A table of marks, and feedback, for the notebooks in the folder FROM. This runs the students' code.
mark: export MARK_FROM := $(value FROM)
mark: $(VENV)/mark.installed
	$(BIN)/python scripts/mark.py --out="$(OUT)" --workers=$(WORKERS) $(if $(LIMIT),--limit=$(LIMIT)) -- "$$MARK_FROM"

# The course, the manual and an API reference as a static site. COLAB is where the notebooks are.
site: export SITE_COLAB := $(value COLAB)
site: $(VENV)/site.installed
	$(BIN)/python website/build.py --colab="$$SITE_COLAB"

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 11) and sys.exit('Python 3.11 or newer is needed. Name it, as in: make train PYTHON=python3.12')"
	$(PYTHON) -m venv $(VENV)

# The stem is one of pyproject.toml's extras, or "kit" for none.
$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".$(if $(filter kit,$*),,[$*])"
	touch $@
