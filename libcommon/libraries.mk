# Every library that any tool uses. The linker keeps only those that each tool needs.
LDLIBS += -ldw -lelf
LDLIBS += -lunwind-generic
LDLIBS += -liberty -llzma

LDLIBS += -lZydis

LDLIBS += -lopencsd_c_api

LDLIBS += -ltraceevent

LDLIBS += -lxxhash -lzstd -lz -lm
