# The release profile strips the binary.
%global debug_package %{nil}
%global _build_id_links none

# What systemd-rpm-macros defines, for building on a distribution that lacks it.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
%{!?_sysusersdir:%global _sysusersdir %{_prefix}/lib/sysusers.d}
%if %{undefined systemd_post}
%define systemd_post() \
if [ $1 -eq 1 ]; then systemctl --no-reload preset %1 || :; fi \
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi \
%{nil}
%define systemd_preun() \
if [ $1 -eq 0 ]; then \
    systemctl --no-reload disable %1 || : \
    if [ -d /run/systemd/system ]; then systemctl stop %1 || :; fi \
fi \
%{nil}
%define systemd_postun_with_restart() \
if [ -d /run/systemd/system ]; then \
    systemctl daemon-reload || : \
    if [ $1 -ge 1 ]; then systemctl try-restart %1 || :; fi \
fi \
%{nil}
%endif

Name:           heat-watchdog
Version:        0.1.0
Release:        1%{?dist}
Summary:        Names what blocks each OpenStack Heat stack before it times out
# Its own, then those of the crates linked in. deny.toml allows the same ones.
License:        Apache-2.0 AND BSD-3-Clause AND CDLA-Permissive-2.0 AND MIT AND Unicode-3.0
# packaging/build-rpm makes the two archives.
Source0:        %{name}-%{version}.tar.gz
Source1:        %{name}-%{version}-vendor.tar.gz
Source2:        %{name}.sysusers

# The distribution's Rust may be too old. With one from rustup on PATH, build --without system_rust.
%bcond_without system_rust
%if %{with system_rust}
BuildRequires:  cargo >= 1.95
%endif
BuildRequires:  gcc
BuildRequires:  pkgconfig(openssl)
BuildRequires:  systemd-rpm-macros
Requires:       ca-certificates
Requires(pre):  systemd
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd

%description
A read-only daemon and command that watch every running Heat stack. When one
stalls, they name the resource that it waits for, however deeply nested, and
the likely cause. The results reach Prometheus, Alertmanager, a status page
and the terminal.

%prep
%setup -q -a 1
mkdir -p .cargo
cat > .cargo/config.toml <<'EOF'
[source.crates-io]
replace-with = "vendor"

[source.vendor]
directory = "vendor"
EOF

%build
# An empty home, so that nothing can come from the builder's own cache of crates.
export CARGO_HOME="$PWD/.cargo/home"
# Cargo goes by file times, and a kept CARGO_TARGET_DIR may be newer than this archive.
touch src/lib.rs src/main.rs
cargo build --release --frozen
packaging/bundled-licenses vendor > LICENSE.dependencies

%install
install -Dm 0755 "${CARGO_TARGET_DIR:-target}/release/%{name}" %{buildroot}%{_bindir}/%{name}
install -Dm 0644 -t %{buildroot}%{_unitdir} systemd/%{name}.service systemd/%{name}@.service
install -Dm 0644 %{SOURCE2} %{buildroot}%{_sysusersdir}/%{name}.conf
install -Dm 0640 etc/%{name}.toml %{buildroot}%{_sysconfdir}/%{name}/%{name}.toml
install -d %{buildroot}%{_sysconfdir}/%{name}/conf.d
install -Dm 0644 -t %{buildroot}%{_mandir}/man5 packaging/man/*.5
install -Dm 0644 -t %{buildroot}%{_mandir}/man8 packaging/man/*.8
# Debian's rpm fails to do this itself.
gzip -9n %{buildroot}%{_mandir}/man?/*
install -Dm 0644 packaging/completions/%{name}.bash %{buildroot}%{_datadir}/bash-completion/completions/%{name}
install -Dm 0644 -t %{buildroot}%{_datadir}/zsh/site-functions packaging/completions/_%{name}
install -Dm 0644 -t %{buildroot}%{_datadir}/fish/vendor_completions.d packaging/completions/%{name}.fish
install -Dm 0644 -t %{buildroot}%{_datadir}/licenses/%{name} LICENSE LICENSE.dependencies
install -d %{buildroot}%{_datadir}/%{name} %{buildroot}%{_docdir}/%{name}
cp -r etc/*/ %{buildroot}%{_datadir}/%{name}/
# Laid out as in the source, so that the links between the pages and to the examples hold.
cp -r --parents README.md docs systemd/examples packaging/Containerfile packaging/kolla packaging/kubernetes \
    %{buildroot}%{_docdir}/%{name}/
install -Dm 0644 -t %{buildroot}%{_datadir}/%{name} etc/%{name}.toml
ln -s ../../%{name} %{buildroot}%{_docdir}/%{name}/etc
# Where the rule files of 0.1.0 say that they are.
ln -s docs/runbooks %{buildroot}%{_docdir}/%{name}/runbooks

%check
%{buildroot}%{_bindir}/%{name} demo > /dev/null

%pre
# The files below belong to this group, so it must exist before they do.
systemd-sysusers --replace=%{_sysusersdir}/%{name}.conf - <<'EOF'
%(cat %{SOURCE2})
EOF

%post
%systemd_post %{name}.service

%preun
%systemd_preun %{name}.service
# The macros do not reach the instances of a template.
if [ $1 -eq 0 ]; then
    systemctl --no-reload disable %{name}@.service || :
    if [ -d /run/systemd/system ]; then systemctl stop '%{name}@*.service' || :; fi
fi

%postun
%systemd_postun_with_restart %{name}.service
if [ $1 -ge 1 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart '%{name}@*.service' || :
fi

%files
%license %{_datadir}/licenses/%{name}/
%doc %{_docdir}/%{name}/
%{_bindir}/%{name}
%{_unitdir}/%{name}.service
%{_unitdir}/%{name}@.service
%{_sysusersdir}/%{name}.conf
%dir %attr(0750,root,%{name}) %{_sysconfdir}/%{name}
%dir %attr(0750,root,%{name}) %{_sysconfdir}/%{name}/conf.d
%config(noreplace) %attr(0640,root,%{name}) %{_sysconfdir}/%{name}/%{name}.toml
%{_datadir}/%{name}/
%{_mandir}/man5/*.5*
%{_mandir}/man8/*.8*
%{_datadir}/bash-completion/completions/%{name}
%dir %{_datadir}/zsh
%dir %{_datadir}/zsh/site-functions
%{_datadir}/zsh/site-functions/_%{name}
%dir %{_datadir}/fish
%dir %{_datadir}/fish/vendor_completions.d
%{_datadir}/fish/vendor_completions.d/%{name}.fish

%changelog
* Fri Dec 25 2026 The heat-watchdog project - 0.1.0-1
- First release
