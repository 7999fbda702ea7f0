$(BUILD)/obj/tools/pt-export/flamegraph.o: tools/pt-export/flamegraph.html
