# The baseline level of the Pod Security Standards of Kubernetes 1.34. restricted.yaml repeats these rules.
# Each offender is a violation of its own, so an object that breaks a rule cannot gain another.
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
    rules:
      - name: host-process
        severity: critical
        forEach: variables.levels
        require: "!item.securityContext.?windowsOptions.?hostProcess.orValue(false)"
        message: ${item.?name.orValue('the Pod')} must not set securityContext.windowsOptions.hostProcess
      - name: host-namespaces
        severity: critical
        forEach: "['hostNetwork', 'hostPID', 'hostIPC']"
        require: "!(item in object.spec && object.spec[item])"
        message: ${item} must not be true
      - name: privileged
        severity: critical
        forEach: variables.secured
        require: "!item.securityContext.?privileged.orValue(false)"
        message: the container ${item.name} must not be privileged
      - name: capabilities
        severity: high
        forEach: variables.secured
        require: >-
          item.securityContext.?capabilities.?add.orValue([]).all(a, a in [
          'AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE',
          'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT'])
        message: the container ${item.name} must not add NET_RAW, or a capability beyond a runtime's default set
      - name: host-path-volumes
        severity: high
        forEach: object.spec.?volumes.orValue([])
        require: "!has(item.hostPath)"
        message: the volume ${item.name} must not be a hostPath
      - name: host-ports
        severity: medium
        forEach: variables.containers
        require: item.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0)
        message: the container ${item.name} must have no hostPort
      - name: host-probes
        severity: medium
        forEach: variables.containers
        require: >-
          [?item.?livenessProbe, ?item.?readinessProbe, ?item.?startupProbe, ?item.?lifecycle.?postStart,
          ?item.?lifecycle.?preStop].all(p, p.?httpGet.?host.orValue('') == '' && p.?tcpSocket.?host.orValue('') == '')
        message: no probe or lifecycle hook of the container ${item.name} may name a host
      - name: apparmor
        severity: medium
        forEach: variables.levels
        require: item.securityContext.?appArmorProfile.?type.orValue('') != 'Unconfined'
        message: the AppArmor profile of ${item.?name.orValue('the Pod')} must not be Unconfined
      - name: apparmor-annotations
        severity: medium
        forEach: >-
          object.metadata.?annotations.orValue({}).filter(k, k.startsWith('container.apparmor.security.beta.kubernetes.io/'))
        require: >-
          object.metadata.annotations[item] in ['', 'runtime/default'] ||
          object.metadata.annotations[item].startsWith('localhost/')
        message: ${item} must be runtime/default or a local profile
      - name: selinux
        severity: medium
        forEach: variables.levels
        require: >-
          [?item.securityContext.?seLinuxOptions].all(o, o.?user.orValue('') == '' && o.?role.orValue('') == '' &&
          o.?type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'])
        message: >-
          the seLinuxOptions of ${item.?name.orValue('the Pod')} must have no user, no role, and no type but container_t,
          container_init_t, container_kvm_t or container_engine_t
      - name: proc-mount
        severity: medium
        forEach: variables.secured
        require: item.securityContext.?procMount.orValue('Default') == 'Default'
        message: the procMount of the container ${item.name} must be Default
      - name: seccomp
        severity: medium
        forEach: variables.levels
        require: item.securityContext.?seccompProfile.?type.orValue('') != 'Unconfined'
        message: the seccomp profile of ${item.?name.orValue('the Pod')} must not be Unconfined
      - name: sysctls
        severity: medium
        forEach: object.spec.?securityContext.?sysctls.orValue([])
        require: >-
          item.name in [
          'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_local_reserved_ports',
          'net.ipv4.ip_unprivileged_port_start', 'net.ipv4.ping_group_range', 'net.ipv4.tcp_fin_timeout',
          'net.ipv4.tcp_keepalive_intvl', 'net.ipv4.tcp_keepalive_probes', 'net.ipv4.tcp_keepalive_time',
          'net.ipv4.tcp_rmem', 'net.ipv4.tcp_syncookies', 'net.ipv4.tcp_wmem']
        message: the sysctl ${item.name} is not among the safe ones
