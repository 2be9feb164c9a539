#include "tests/batch/support.h"

#define IN_POD "env KUBERNETES_SERVICE_HOST=192.0.2.1 "
#define WITHOUT_NAMESPACES "$BUILD/tests/probes/without namespaces "

TestSuite(doctor, .init = lab_enter, .fini = lab_leave);

Test(doctor, names_the_field_of_a_seccomp_profile_only_in_a_pod)
{
    const struct outcome outcome = lab_sh(IN_POD WITHOUT_NAMESPACES "postern doctor");

    assert_status(outcome, 1);
    assert_contains(outcome.out, "securityContext.seccompProfile");
    assert_lacks(outcome.out, "runAsUser");
    assert_lacks(lab_must(IN_POD "postern doctor"), "securityContext");
    if (!getenv("KUBERNETES_SERVICE_HOST"))
        assert_lacks(lab_sh(WITHOUT_NAMESPACES "postern doctor").out, "securityContext");
}

Test(doctor, names_the_fields_that_unmask_proc)
{
    lab_root_sh("mount --bind /dev/null /proc/uptime");

    const struct outcome outcome = lab_sh(IN_POD "postern doctor");

    assert_status(outcome, 1);
    assert_contains(outcome.out, "procMount: Unmasked");
    assert_contains(outcome.out, "hostUsers: false");
    assert_lacks(outcome.out, "seccompProfile");
}
