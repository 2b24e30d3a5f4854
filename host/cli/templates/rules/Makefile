TRIMTAB ?= trimtab

.PHONY: test

test:
	$(TRIMTAB) test scenario.yaml
	$(TRIMTAB) check -m module.yaml -f state.yaml
