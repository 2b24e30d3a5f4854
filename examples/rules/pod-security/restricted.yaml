# The restricted level of the Pod Security Standards of Kubernetes 1.34, with one rule for each control.
# It repeats the rules of baseline.yaml, so apply only one of the two.
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: pod-security-restricted}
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
      # The rest are for the restricted level. A Windows Pod cannot have the settings that three of its rules ask for.
      - name: windows
        expression: object.spec.?os.?name.orValue('') == 'windows'
      - name: otherVolumes
        expression: >-
          object.spec.?volumes.orValue([]).filter(v, v.exists(key, !(key in ['name', 'hostPath',
          'configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image', 'persistentVolumeClaim', 'projected',
          'secret'])))
      - name: keepCapabilities
        expression: >-
          variables.containers.filter(c, !('ALL' in c.?securityContext.?capabilities.?drop.orValue([])) ||
          c.securityContext.capabilities.?add.orValue([]).exists(a, a != 'NET_BIND_SERVICE'))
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
      # The rest are the restricted level. A hostPath is left to host-path-volumes, and Unconfined to seccomp.
      - name: volume-types
        severity: medium
        require: size(variables.otherVolumes) == 0
        message: >-
          these volumes must be a configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim,
          projected or secret: ${variables.otherVolumes.map(v, v.name).join(', ')}
      - name: privilege-escalation
        severity: medium
        require: >-
          variables.windows || variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
        message: >-
          securityContext.allowPrivilegeEscalation must be false in:
          ${variables.containers.map(c, c.?securityContext.?allowPrivilegeEscalation.orValue(true), c.name).join(', ')}
      - name: run-as-non-root
        severity: medium
        require: >-
          variables.levels.all(c, c.securityContext.?runAsNonRoot.orValue(true)) &&
          (object.spec.?securityContext.?runAsNonRoot.hasValue() ||
          variables.containers.all(c, c.?securityContext.?runAsNonRoot.hasValue()))
        message: securityContext.runAsNonRoot must be true in the Pod or in each container, and false in none
      - name: run-as-user
        severity: medium
        require: variables.levels.all(c, c.securityContext.?runAsUser.orValue(1) != 0)
        message: >-
          securityContext.runAsUser must not be 0 in:
          ${variables.levels.map(c, c.securityContext.?runAsUser.orValue(1) == 0, c.?name.orValue('the Pod')).join(', ')}
      - name: seccomp-required
        severity: low
        require: >-
          variables.windows || object.spec.?securityContext.?seccompProfile.hasValue() ||
          variables.containers.all(c, c.?securityContext.?seccompProfile.hasValue())
        message: >-
          securityContext.seccompProfile.type must be RuntimeDefault or Localhost in the Pod, or else in:
          ${variables.containers.map(c, !c.?securityContext.?seccompProfile.hasValue(), c.name).join(', ')}
      - name: drop-capabilities
        severity: medium
        require: variables.windows || size(variables.keepCapabilities) == 0
        message: >-
          securityContext.capabilities must drop ALL, and add nothing but NET_BIND_SERVICE, in:
          ${variables.keepCapabilities.map(c, c.name).join(', ')}
