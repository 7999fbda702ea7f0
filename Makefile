# `make` builds the tools into build/bin. Other targets: test, lint, format, bench, fuzzers, install,
# uninstall, dist, deb, clean.
#   SANITIZE=1  build with ASan and UBSan, into build/sanitize
#   WERROR=1    treat warnings as errors, as CI does

VERSION := 0.1.0
BUILD ?= $(if $(SANITIZE),build/sanitize,build)
CFLAGS ?= -O2 -g -fstack-protector-strong -fstack-clash-protection
CPPFLAGS ?= $(if $(SANITIZE),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
LDFLAGS ?= -Wl,-z,relro,-z,now
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DPT_VERSION='"$(VERSION)"' -Iinclude
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
# Records are read in place through several struct types.
CODEGEN := -pthread -fno-strict-aliasing -fPIE $(SANITIZERS)
COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(CODEGEN) $(CFLAGS)
LINK = $(CC) $(CODEGEN) $(CFLAGS) $(LDFLAGS) -pie -Wl,--as-needed
include libcommon/libraries.mk

TOOLS := $(patsubst tools/%/main.c,%,$(wildcard tools/*/main.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMMON := $(BUILD)/obj/libcommon.a
TOOL_ARCHIVES := $(patsubst tools/%/,$(BUILD)/obj/%.a,$(sort $(dir $(wildcard tools/*/*.c))))
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
TEST_SUPPORT := $(BUILD)/obj/tests/support.a

.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all units test lint format bench clean

all: $(TOOLS:%=$(BUILD)/bin/%)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/tests/%.o $(BUILD)/lint/tests/%.ok: LANGUAGE += -Itools -Itests

ARCHIVE = mkdir -p $(@D) && rm -f $@ && $(AR) rcsT $@ $^
$(COMMON): $(call objects,$(wildcard libcommon/*/*.c))
	@$(ARCHIVE)
$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@$(ARCHIVE)
$(BUILD)/obj/pt-%.a: $$(call objects,$$(filter-out tools/pt-$$*/main.c,$$(wildcard tools/pt-$$*/*.c)))
	@$(ARCHIVE)

$(BUILD)/bin/%: $(BUILD)/obj/tools/%/main.o $(BUILD)/obj/%.a $(COMMON)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(TEST_SUPPORT) $(TOOL_ARCHIVES) $(COMMON)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LDLIBS) -lipt

units: all $(UNITS)

SUITES ?= tests
test: units
	PT_BUILD=$(abspath $(BUILD)) tests/run $(SUITES)

bench: units
	PT_BUILD=$(abspath $(BUILD)) tests/bench/run $(JOBS)

C_FILES := $(shell find include libcommon tools tests -name '*.[ch]')
SHELL_FILES := .ci/run $(shell find tools tests -name '*.bats' -o -name '*.bash' -o -type f -perm -u+x)

lint: $(patsubst %,$(BUILD)/lint/%.ok,$(filter %.c,$(C_FILES)))
	$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	shellcheck -x $(SHELL_FILES)

$(BUILD)/lint/%.ok: % .clang-tidy $(filter %.h,$(C_FILES))
	$(CLANG_TIDY) --quiet $< -- $(LANGUAGE)
	@mkdir -p $(@D) && touch $@

format:
	$(CLANG_FORMAT) -i $(C_FILES)

clean:
	rm -rf build

include $(wildcard tools/*/*.mk tools/*.mk tests/*/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
