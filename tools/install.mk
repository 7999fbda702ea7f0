# install and uninstall honour PREFIX and DESTDIR. dist and deb write into the build folder.
PREFIX ?= /usr/local
MAINTAINER ?= $(shell git config user.name) <$(shell git config user.email)>
PACKAGE := pt-tools
PAGES := $(notdir $(wildcard man/*.[1-9]))
# Where each installed file goes, below PREFIX.
page_path = share/man/man$(subst .,,$(suffix $(1)))/$(1)
INSTALLED = $(TOOLS:%=bin/%) $(PLUGINS:$(BUILD)/%=%) $(addprefix lib/$(PACKAGE)/qemu-,x86_64 aarch64) \
	$(foreach page,$(PAGES),$(call page_path,$(page))) \
	$(TOOLS:%=share/bash-completion/completions/%)

.PHONY: install uninstall dist deb

install: all
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(TOOLS:%=$(BUILD)/bin/%)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/$(PACKAGE)" $(PLUGINS)
	$(if $(OWN_QEMU),install -t "$(DESTDIR)$(PREFIX)/lib/$(PACKAGE)" $(OWN_QEMU))
	$(foreach page,$(PAGES),install -D -m 644 man/$(page) "$(DESTDIR)$(PREFIX)/$(call page_path,$(page))" &&) true
	$(foreach tool,$(TOOLS),install -D -m 644 tools/completion.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/$(tool)" &&) true

uninstall:
	rm -f $(INSTALLED:%="$(DESTDIR)$(PREFIX)/%")
	rm -df "$(DESTDIR)$(PREFIX)/lib/$(PACKAGE)"

dist:
	@mkdir -p $(BUILD)
	git archive --prefix $(PACKAGE)-$(VERSION)/ -o $(BUILD)/$(PACKAGE)-$(VERSION).tar.gz HEAD

# dpkg-shlibdeps works only beside a debian/control, even an empty one.
DEB := $(abspath $(BUILD))/deb
deb: all
	rm -rf "$(DEB)" && mkdir -p "$(DEB)/debian" "$(DEB)/root/DEBIAN" && touch "$(DEB)/debian/control"
	$(MAKE) install DESTDIR="$(DEB)/root" PREFIX=/usr
	strip "$(DEB)"/root/usr/bin/* "$(DEB)"/root/usr/lib/$(PACKAGE)/*
	gzip -9nr "$(DEB)/root/usr/share/man"
	cd "$(DEB)" && depends=$$(dpkg-shlibdeps -O root/usr/bin/* root/usr/lib/$(PACKAGE)/*) && printf '%s\n' \
		'Package: $(PACKAGE)' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" \
		"Maintainer: $(MAINTAINER)" 'Section: devel' 'Priority: optional' \
		"Depends: $${depends#*=}" 'Recommends: qemu-user' \
		'Description: Unix filters that capture, decode and report samples and hardware traces' \
		>root/DEBIAN/control
	dpkg-deb --root-owner-group --build "$(DEB)/root" $(BUILD)
