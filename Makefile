# Targets: all (the default), demo, test, lint, format, bench, soak, fuzz, trusted-size, install, uninstall, deb, clean.
# SANITIZE=1 builds and tests under ASan and UBSan, in a folder of its own.

VERSION := 0.1.0
BUILD   ?= $(if $(SANITIZE),build/sanitize,build)
PREFIX  ?= /usr/local
JOBS    ?= $(shell nproc)

FOLDERS := supervisor frontend cli doctor hook identity settings streams batch state agent netproxy sandbox workspace policy common

# ---- Flags

PACKAGES := libcjson libuv libidn2 nettle libedit libcap-ng libnl-route-3.0 libnftnl libmnl libcurl openssl libgit2
LLHTTP_PACKAGED := $(shell pkg-config --exists libllhttp 2>/dev/null && echo yes)
LLHTTP_SOURCES := /usr/share/llhttp

CFLAGS ?= -O2 -g
# `make lint` makes these errors. A build does not, so that a newer compiler's warning stops no user.
WARNINGS := -Wall -Wextra -Wformat=2 -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
            -Wimplicit-fallthrough -Wno-missing-field-initializers
TEST_WARNINGS := -Wall -Wextra -Wno-missing-field-initializers
HARDENING := -fPIE -fno-plt -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections \
             $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-fcf-protection) \
             $(if $(SANITIZE),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all \
              -fno-omit-frame-pointer)
INCLUDES := -std=gnu11 -D_GNU_SOURCE -DPOSTERN_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/generated \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null)) \
            -isystem /usr/share/include/llhttp $(CPPFLAGS)
COMPILE = $(CC) $(INCLUDES) $(HARDENING) $(SANITIZERS) -ffile-prefix-map=$(CURDIR)=. $(CFLAGS)
LINK = $(CC) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(SANITIZERS) $(CFLAGS) $(LDFLAGS)

# Loading these as shared libraries would add half to a run's start-up, so they are linked in where the
# distribution has archives of them. SHARED=1 loads them all, as a distribution's own package would want.
SMALL_LIBRARIES := uv idn2 unistring nettle pcre2-8 md4c yaml csv nl-route-3 nl-3 nftnl cap-ng
archive_of = $(if $(SHARED)$(SANITIZE),,$(filter /%,$(foreach name,$(1) $(1)_a, \
             $(shell $(CC) -print-file-name=lib$(name).a 2>/dev/null))))

# --as-needed leaves each program with only the libraries that it calls.
LIBRARIES = $(eval LIBRARIES := $(foreach name,$(SMALL_LIBRARIES),$(firstword $(call archive_of,$(name)) -l$(name))) \
            -lcjson -ledit -lexpat -lyaml -lz -lmnl -lcurl -lssl -lcrypto $(if $(LLHTTP_PACKAGED),-lllhttp) -lresolv -lm -pthread)$(LIBRARIES)

# ---- Sources

find_c = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

SOURCES := $(call find_c,$(FOLDERS))
FILTERS := $(filter %.filter.c,$(SOURCES))
TEST_SOURCES := $(call find_c,tests)
HEADERS := $(shell find $(FOLDERS) tests -name '*.h' 2>/dev/null)
GENERATED := $(patsubst %.c,$(BUILD)/generated/%.h,$(FILTERS))
archives = $(patsubst %,$(BUILD)/archives/%.a,$(filter-out $(if $(LLHTTP_PACKAGED),llhttp),$(1)))
ARCHIVES := $(call archives,$(FOLDERS) llhttp)

LIBEXEC := $(BUILD)/libexec/postern
PROGRAMS :=

# $(call program,OUTPUT,MAIN,FOLDERS[,ARCHIVES])
define program
PROGRAMS += $(1)
$(1): $(call objects,$(2)) $(call archives,$(3) common)
	@mkdir -p $$(@D)
	$$(LINK) -Wl,-Map,$(BUILD)/objects/$$(@F).map -o $$@ $$^ $(4) $$(LIBRARIES)
endef

.PHONY: all
all: programs

$(eval $(call program,$(BUILD)/bin/postern,supervisor/main.c,supervisor streams state sandbox settings workspace policy,$(call archive_of,resolv)))
$(eval $(call program,$(LIBEXEC)/postern-frontend,frontend/main.c,frontend state settings policy))
$(eval $(call program,$(LIBEXEC)/postern-cli,cli/main.c,cli streams state settings workspace policy))
$(eval $(call program,$(LIBEXEC)/postern-policy,cli/layers/main.c,cli state policy))
$(eval $(call program,$(LIBEXEC)/postern-audit,cli/audit/protect/main.c,cli state))
$(eval $(call program,$(LIBEXEC)/postern-settings,settings/main.c,settings workspace))
$(eval $(call program,$(LIBEXEC)/postern-hook,hook/main.c,hook policy))
$(eval $(call program,$(LIBEXEC)/postern-identity,identity/main.c,identity))
$(eval $(call program,$(LIBEXEC)/postern-git,identity/stub/main.c,identity))
$(eval $(call program,$(LIBEXEC)/postern-terminal,streams/filter/main.c,streams))
$(eval $(call program,$(LIBEXEC)/postern-shell,sandbox/shell/main.c,sandbox))
$(eval $(call program,$(LIBEXEC)/postern-doctor,doctor/main.c,doctor supervisor state sandbox settings workspace policy))
$(eval $(call program,$(LIBEXEC)/postern-sandbox,sandbox/zygote/main.c,sandbox settings))
$(eval $(call program,$(LIBEXEC)/postern-batch,batch/main.c,batch state))
$(eval $(call program,$(LIBEXEC)/postern-tool,sandbox/tool/main.c,sandbox))
$(eval $(call program,$(LIBEXEC)/postern-http,sandbox/tool/http/main.c,sandbox))
$(eval $(call program,$(LIBEXEC)/postern-workspace,workspace/main.c,workspace))
$(eval $(call program,$(LIBEXEC)/postern-proxy,netproxy/main.c,netproxy policy llhttp))
$(eval $(call program,$(LIBEXEC)/postern-login,netproxy/login/main.c,netproxy policy))
$(eval $(call program,$(LIBEXEC)/postern-dial,netproxy/dial/main.c,netproxy policy))
$(eval $(call program,$(LIBEXEC)/postern-agent,agent/main.c,agent))

.PHONY: programs
programs: $(PROGRAMS) $(patsubst %,$(BUILD)/share/postern/%,$(wildcard presets/*.json))

$(BUILD)/share/postern/presets/%: presets/%
	install -D -m 644 $< $@

# The lines of each source file that the linker put into the supervisor.
.PHONY: trusted-size
trusted-size: $(BUILD)/bin/postern
	@scripts/linked-lines $(BUILD)/objects/postern.map

.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:

# A source may embed the pages, scripts, styles and texts that lie beside it (common/embed.h).
embedded = $(wildcard $(addprefix $(dir $(1))*.,html css js txt json))

$(BUILD)/objects/%.o: %.c $$(call embedded,$$*) | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -MD -MP -c -o $@ $<

$(BUILD)/objects/llhttp/%.o: $(LLHTTP_SOURCES)/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/archives/llhttp.a: $(addprefix $(BUILD)/objects/llhttp/,api.o http.o llhttp.o)
	@mkdir -p $(@D)
	$(AR) rcs $@ $^

members = $(call objects,$(filter-out %/main.c $(FILTERS),$(filter $(1)/%,$(SOURCES))))

$(BUILD)/archives/%.a: $$(call members,$$*)
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcsT $@ $^

# NAME.filter.c is a program that prints a compiled seccomp filter as the header NAME.filter.h.
# A cross build runs it under EMULATOR, such as qemu-aarch64.
$(BUILD)/generated/%.filter.h: %.filter.c common/filter_export.h $$(wildcard $$(dir $$*)*.h)
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -o $(@:.h=) $< $(shell pkg-config --libs libseccomp)
	ASAN_OPTIONS=detect_leaks=0 $(EMULATOR) $(@:.h=) >$@

# ---- Tests: one Criterion program a folder. `make test-policy ONLY='host/*'` runs part of one.

SUITES := $(sort $(foreach file,$(wildcard tests/*/*_test.c),$(word 2,$(subst /, ,$(file)))))
PROBES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/probes/*.c))
ALLOW_NAMESPACES = scripts/allow-namespaces $(BUILD) postern-$(subst /,-,$(BUILD))
TEST_PROGRAMS := $(SUITES:%=$(BUILD)/tests/%)

$(BUILD)/objects/tests/%.o: WARNINGS := $(TEST_WARNINGS)

# Criterion finds tests in sections that nothing refers to.
$(TEST_PROGRAMS): $(BUILD)/tests/%: $$(call objects,$$(wildcard tests/$$*/*.c tests/support/*.c)) $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -Wl,--no-gc-sections -o $@ $^ $(LIBRARIES) -lcriterion

# Small programs that tests and benchmarks run inside sandboxes.
$(BUILD)/tests/probes/%: tests/probes/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O2 $(TEST_WARNINGS) -pthread -o $@ $<

.PHONY: test test-programs
test-programs: programs manuals $(TEST_PROGRAMS) $(PROBES)

test:
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory -s -j$(JOBS) test-programs
	@$(ALLOW_NAMESPACES)
	@tests/run $(BUILD) $(SUITES)

$(SUITES:%=test-%): test-%: programs manuals $(BUILD)/tests/% $(PROBES)
	@ONLY='$(ONLY)' tests/run $(BUILD) $*

.PHONY: demo peers test-kernels test-llama bench soak
demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory -s -j$(JOBS) programs
	@$(ALLOW_NAMESPACES)
	@demo/run $(BUILD)

# Other makers' programs, for tests/peers and the benchmark.
peers:
	npm install --prefix build/peers --silent --no-audit --no-fund --ignore-scripts \
		@modelcontextprotocol/sdk@1.32.3 @openai/codex@0.177.3 @anthropic-ai/sandbox-runtime@0.0.78 \
		@anthropic-ai/claude-code@2.1.358 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 \
		@agentclientprotocol/sdk@2.14.0 acpx@0.19.1 \
		@agentclientprotocol/claude-agent-acp@0.117.1 @agentclientprotocol/codex-acp@2.14.1 @modelcontextprotocol/server@2.6.0 @modelcontextprotocol/node@2.1.2
	cd build/peers/node_modules && node @anthropic-ai/claude-code/install.cjs && node opencode-ai/postinstall.mjs

# ONLY names guests: see tests/kernels/run.
test-kernels:
	@scripts/install-packages build test kernels $(if $(filter arm64,$(or $(ONLY),arm64)),arm64)
	@$(MAKE) --no-print-directory -s -j$(JOBS) programs $(PROBES) $(BUILD)/tests/sandbox $(BUILD)/tests/workspace
	tests/kernels/run $(BUILD) $(ONLY)

test-llama: programs
	tests/llama/run $(BUILD)

$(BUILD)/tests/bench/decide: $(BUILD)/objects/tests/bench/decide.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

bench soak:
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory -s -j$(JOBS) programs $(PROBES) $(BUILD)/tests/bench/decide
	tests/$@/run $(BUILD) $(ONLY)

# ---- Fuzzing: tests/fuzz/NAME.c is a libFuzzer target.

FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))

$(FUZZERS): $(BUILD)/fuzzers/%: $(BUILD)/objects/tests/fuzz/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

.PHONY: fuzz fuzzers
fuzzers: $(FUZZERS)

fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) --no-print-directory -s -j$(JOBS) BUILD=build/fuzz SANITIZE=1 CC=clang \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' fuzzers
	tests/fuzz/run build/fuzz $(ONLY)

# ---- Lint. `make lint ONLY=policy/` covers the files below one path.

scripts_for = $(sort $(shell grep -rlE '^\#!.*\b$(1)$$' --exclude-dir=build --exclude-dir=.git . | cut -c3-))
linted = $(filter $(addsuffix %,$(or $(ONLY),$(1))),$(1))
C_FILES = $(call linted,$(SOURCES) $(TEST_SOURCES) $(HEADERS))
SHELL_FILES = $(call linted,$(call scripts_for,(ba)?sh) packaging/completions/postern.bash)
PYTHON_FILES = $(call linted,$(sort $(call scripts_for,python3) $(shell find tests demo -name '*.py' 2>/dev/null)))

$(BUILD)/lint/%.ok: %.c .clang-tidy tests/.clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(INCLUDES) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@$(COMPILE) $(if $(filter tests/%,$<),-w -E,$(WARNINGS) -Werror -S) -MD -MP -MT $@ -MF $(@:.ok=.d) -o /dev/null $<
	@touch $@

.PHONY: lint tidy format
tidy: $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(C_FILES)))

lint:
	@scripts/install-packages build lint
	scripts/check-includes
	@$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))
	@$(if $(SHELL_FILES),shellcheck -x $(SHELL_FILES))
	@$(if $(PYTHON_FILES),flake8 $(PYTHON_FILES))
	@$(foreach file,$(filter-out tests/%,$(PYTHON_FILES)),mypy --strict --cache-dir $(BUILD)/mypy $(file) &&) true
	@$(MAKE) --no-print-directory -s -k -j$(JOBS) tidy
	@echo 'lint: clean'

format:
	@clang-format -i $(C_FILES)

# ---- Install

$(BUILD)/man/%: packaging/man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

.PHONY: manuals install uninstall deb clean
manuals: $(patsubst packaging/man/%.scd,$(BUILD)/man/%,$(wildcard packaging/man/*.scd))

install:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory -s -j$(JOBS) programs manuals
	packaging/install $(BUILD) '$(DESTDIR)' '$(PREFIX)'

uninstall:
	packaging/uninstall '$(DESTDIR)' '$(PREFIX)'

deb:
	@scripts/install-packages build deb
	@$(MAKE) --no-print-directory -s -j$(JOBS) SHARED=1 BUILD=build/shared programs manuals
	packaging/make-deb build/shared $(VERSION)

.PHONY: image test-kubernetes
image: deb
	packaging/image/build build/shared $(VERSION)

test-kubernetes: image
	tests/kubernetes/run build/shared $(VERSION)

clean:
	rm -rf build

-include $(shell find $(BUILD)/objects $(BUILD)/lint -name '*.d' 2>/dev/null)
