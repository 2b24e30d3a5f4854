# The baseline level of the Pod Security Standards of Kubernetes 1.34, with one rule for each control.
# restricted.yaml repeats these rules, so change both.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: pod-security-baseline}
spec:
  source: builtin:rules
  admission: {violations: deny}
  config:
    match: {apiVersion: v1, kind: Pod, templates: true}
    variables:
      - name: containers
        expression: >-
          object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])
      # Most rules need to look only at the containers that have a securityContext.
      - name: secured
        expression: variables.containers.filter(c, has(c.securityContext))
      # The same, with the Pod's spec, for the settings that both can have.
      - name: levels
        expression: "has(object.spec.securityContext) ? variables.secured + [object.spec] : variables.secured"
      # A long test is a list of offenders, so that its rule and its message share it.
      - name: addCapabilities
        expression: >-
          variables.secured.filter(c, c.securityContext.?capabilities.?add.orValue([]).exists(a, !(a in [
          'AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE',
          'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT'])))
      - name: probeHosts
        expression: >-
          variables.containers.filter(c,
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop]
          .exists(p, p.?httpGet.?host.orValue('') != '' || p.?tcpSocket.?host.orValue('') != ''))
      - name: setSELinux
        expression: >-
          variables.levels.filter(c, [?c.securityContext.?seLinuxOptions].exists(o,
          o.?user.orValue('') != '' || o.?role.orValue('') != '' ||
          !(o.?type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'])))
      - name: unsafeSysctls
        expression: >-
          object.spec.?securityContext.?sysctls.orValue([]).filter(s, !(s.name in [
          'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_local_reserved_ports',
          'net.ipv4.ip_unprivileged_port_start', 'net.ipv4.ping_group_range', 'net.ipv4.tcp_fin_timeout',
          'net.ipv4.tcp_keepalive_intvl', 'net.ipv4.tcp_keepalive_probes', 'net.ipv4.tcp_keepalive_time',
          'net.ipv4.tcp_rmem', 'net.ipv4.tcp_syncookies', 'net.ipv4.tcp_wmem']))
    rules:
      - name: host-process
        severity: critical
        require: variables.levels.all(c, !c.securityContext.?windowsOptions.?hostProcess.orValue(false))
        message: securityContext.windowsOptions.hostProcess must not be true, in the Pod or in a container
      - name: host-namespaces
        severity: critical
        require: >-
          !(object.spec.?hostNetwork.orValue(false) || object.spec.?hostPID.orValue(false) ||
          object.spec.?hostIPC.orValue(false))
        message: hostNetwork, hostPID and hostIPC must not be true
      - name: privileged
        severity: critical
        require: variables.secured.all(c, !c.securityContext.?privileged.orValue(false))
        message: >-
          securityContext.privileged must not be true in:
          ${variables.secured.map(c, c.securityContext.?privileged.orValue(false), c.name).join(', ')}
      - name: capabilities
        severity: high
        require: size(variables.addCapabilities) == 0
        message: >-
          securityContext.capabilities.add must not have NET_RAW, or go beyond a runtime's default set, in:
          ${variables.addCapabilities.map(c, c.name).join(', ')}
      - name: host-path-volumes
        severity: high
        require: object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
        message: >-
          these volumes must not be a hostPath: ${object.spec.volumes.map(v, has(v.hostPath), v.name).join(', ')}
      - name: host-ports
        severity: medium
        require: variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
        message: >-
          no port may have a hostPort in:
          ${variables.containers.map(c, c.?ports.orValue([]).exists(p, p.?hostPort.orValue(0) != 0), c.name).join(', ')}
      - name: host-probes
        severity: medium
        require: size(variables.probeHosts) == 0
        message: >-
          no probe or lifecycle hook may name a host in: ${variables.probeHosts.map(c, c.name).join(', ')}
      - name: apparmor
        severity: medium
        require: >-
          variables.levels.all(c, c.securityContext.?appArmorProfile.?type.orValue('') != 'Unconfined') &&
          object.?metadata.?annotations.orValue({}).all(k,
          !k.startsWith('container.apparmor.security.beta.kubernetes.io/') ||
          object.metadata.annotations[k] in ['', 'runtime/default'] ||
          object.metadata.annotations[k].startsWith('localhost/'))
        message: an AppArmor profile, in a securityContext or an annotation, must be the runtime's default or a local one
      - name: selinux
        severity: medium
        require: size(variables.setSELinux) == 0
        message: >-
          securityContext.seLinuxOptions must have no user, no role, and no type but container_t, container_init_t,
          container_kvm_t or container_engine_t in: ${variables.setSELinux.map(c, c.?name.orValue('the Pod')).join(', ')}
      - name: proc-mount
        severity: medium
        require: variables.secured.all(c, c.securityContext.?procMount.orValue('Default') == 'Default')
        message: >-
          securityContext.procMount must be Default in:
          ${variables.secured.map(c, c.securityContext.?procMount.orValue('Default') != 'Default', c.name).join(', ')}
      - name: seccomp
        severity: medium
        require: variables.levels.all(c, c.securityContext.?seccompProfile.?type.orValue('') != 'Unconfined')
        message: >-
          securityContext.seccompProfile.type must not be Unconfined in:
          ${variables.levels.map(c, c.securityContext.?seccompProfile.?type.orValue('') == 'Unconfined',
          c.?name.orValue('the Pod')).join(', ')}
      - name: sysctls
        severity: medium
        require: size(variables.unsafeSysctls) == 0
        message: >-
          these sysctls are not among the safe ones: ${variables.unsafeSysctls.map(s, s.name).join(', ')}
