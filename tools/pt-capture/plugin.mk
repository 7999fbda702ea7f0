# The QEMU plugin, once for each version of QEMU's API; see plugin/qemu.h. QEMU loads it, so it has no sanitizers.
PLUGINS := $(foreach api,1 2 7,$(BUILD)/lib/pt-tools/qemu-api$(api).so)
PLUGIN_SOURCES := $(filter-out %/install.c,$(wildcard tools/pt-capture/plugin/*.c)) \
	$(addprefix tools/pt-capture/emulate_,etm.c intel.c launch.c shared.c) libcommon/base/hash.c libcommon/base/mem.c
PLUGIN_CODEGEN := -pthread -fno-strict-aliasing -fPIC -fvisibility=hidden -ffunction-sections
PLUGIN_COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(PLUGIN_CODEGEN) $(CFLAGS) -MMD -MP

all: $(PLUGINS)
$(BUILD)/bin/pt-capture: | $(PLUGINS)

$(PLUGIN_SOURCES:%.c=$(BUILD)/obj/plugin/%.o): $(BUILD)/obj/plugin/%.o: %.c
	@mkdir -p $(@D)
	$(PLUGIN_COMPILE) -c -o $@ $<

$(PLUGINS:$(BUILD)/lib/pt-tools/%.so=$(BUILD)/obj/plugin/%.o): $(BUILD)/obj/plugin/qemu-api%.o: tools/pt-capture/plugin/install.c
	@mkdir -p $(@D)
	$(PLUGIN_COMPILE) -DQEMU_API=$* -c -o $@ $<

$(PLUGINS): $(BUILD)/lib/pt-tools/%.so: $(BUILD)/obj/plugin/%.o $(PLUGIN_SOURCES:%.c=$(BUILD)/obj/plugin/%.o)
	@mkdir -p $(@D)
	$(CC) $(PLUGIN_CODEGEN) $(CFLAGS) $(LDFLAGS) -shared -Wl,--as-needed,--gc-sections -o $@ $^ -lZydis -lxxhash

# `make qemu` builds a QEMU beside the plugins, unless the one in PATH can load them.
OWN_QEMU := $(wildcard $(addprefix $(BUILD)/lib/pt-tools/qemu-,x86_64 aarch64))
.PHONY: qemu
qemu:
	$(if $(OWN_QEMU),,qemu-$$(uname -m) -plugin none -version >/dev/null 2>&1 || \
		tools/pt-capture/build-qemu $(BUILD)/lib/pt-tools)
