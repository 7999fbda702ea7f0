# `make fuzzers` builds a libFuzzer program from each tests/fuzz/NAME.c, into build/fuzz/fuzzers/NAME.
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))

.PHONY: fuzzers fuzzer-programs
fuzzers:
	$(MAKE) fuzzer-programs CC=clang SANITIZE=1 BUILD=build/fuzz CFLAGS='-O1 -g -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION'

fuzzer-programs: $(FUZZERS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(TEST_SUPPORT) $(TOOL_ARCHIVES) $(COMMON)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LDLIBS) -lipt
