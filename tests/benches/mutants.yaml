# Small faulty changes to the bundled modules. Those that do no harm say why.
# Models wrote and labelled them.
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'a guard is dropped: the workload is unchanged'
  old: 'let annotate = Action::patch(workload, patch).if_unchanged(workload);'
  new: 'let annotate = Action::patch(workload, patch);'
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'it does not wait for the rollout'
  old: '= match rollout::state(workload) {'
  new: '= match Rollout::Complete {'
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'a stuck rollout counts as done'
  old: 'Rollout::Waiting(why) | Rollout::Stuck(why) => Some(why),'
  new: 'Rollout::Waiting(why) => Some(why), Rollout::Stuck(_) => None,'
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'a comparison is flipped: the version is reported'
  old: 'if reported == Some(desired) {'
  new: 'if reported != Some(desired) {'
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'any version counts as the desired one'
  old: 'if reported == Some(desired) {'
  new: 'if reported.is_some() {'
- file: guests/sdk/src/patterns/version_annotation/mod.rs
  fault: 'the Event comes before the write'
  old: '.with(annotate.final_write()).with(event)'
  new: '.with(event).with(annotate.final_write())'
  harmless: only an Event moves
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  fault: 'children are written only for a new spec'
  old: 'plan.extend(work.planner.children(owner, Vec::new()));'
  new: 'plan.extend(work.planner.children(owner, Vec::new()).into_iter().filter(|_| spec.is_new));'
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  fault: 'a guard is dropped: the children are as they were read'
  old: 'work.planner.status(writes, spec.is_new)'
  new: 'writes'
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  fault: 'the status is written before the children'
  old: 'plan.extend(work.planner.children(owner, Vec::new()));'
  new: 'let mut early = read_status(cx, config); early.observe_generation(); plan.extend(early.write()); plan.extend(work.planner.children(owner, Vec::new()));'
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  fault: 'the generation is never observed'
  old: 'status.observe_generation();'
  new: ''
- file: guests/sdk/src/patterns/generation_gate/mod.rs
  fault: 'a comparison is flipped: no child is blocked'
  old: "if !work.obstacles.is_empty() {\n        return Ok(plan"
  new: "if work.obstacles.is_empty() {\n        return Ok(plan"
- file: guests/sdk/src/patterns/generation_gate/children.rs
  fault: 'old children are not pruned'
  old: 'work.planner.unwanted = Some(unwanted.len());'
  new: ''
- file: guests/sdk/src/patterns/generation_gate/children.rs
  fault: 'every child is create-only'
  old: 'let mut write = if child.create_only {'
  new: 'let mut write = if true {'
- file: guests/sdk/src/patterns/generation_gate/children.rs
  fault: 'a child that differs is left'
  old: 'work.planner.add(write, &state);'
  new: 'if let ChildState::Outdated(..) = state { work.planner.targets.push(target.clone()); } else { work.planner.add(write, &state); }'
- file: guests/sdk/src/patterns/generation_gate/children.rs
  fault: 'names are cut short'
  old: '&names::object(&kind, name)'
  new: '&name[..name.len().min(12)]'
- file: guests/sdk/src/patterns/generation_gate/record.rs
  fault: 'a comparison is flipped: the generation is new'
  old: 'observed != Some(owner.generation())'
  new: 'observed == Some(owner.generation())'
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a Job is not suspended until it is recorded'
  old: 'spec["suspend"] = true.into();'
  new: ''
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a guard is dropped: the Job is unchanged'
  old: 'Action::patch(job, patch).if_unchanged(job)'
  new: 'Action::patch(job, patch)'
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a failed Job counts as a success'
  old: 'failed("JobFailed", "failed")'
  new: 'Outcome::Succeeded'
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a Job has no owner'
  old: '"ownerReferences": [owner.controller_reference()],'
  new: ''
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a Job that vanished is made again'
  old: '(Next::Create, _) => {'
  new: '(Next::Create | Next::Vanished, _) => {'
- file: guests/sdk/src/patterns/deployed_flag/lanes.rs
  fault: 'a step is counted twice'
  old: 'lane.done += 1;'
  new: 'lane.done += 2;'
- file: guests/sdk/src/patterns/deployed_flag/mod.rs
  fault: 'a comparison is flipped: the run is its own'
  old: 'run.uid == owner.uid()'
  new: 'run.uid != owner.uid()'
- file: guests/sdk/src/patterns/deployed_flag/mod.rs
  fault: 'a guard is dropped: the owner is unchanged'
  old: 'plan.push(Action::assert(owner).if_unchanged(owner));'
  new: ''
- file: guests/sdk/src/patterns/deployed_flag/mod.rs
  fault: 'the flag is never set'
  old: 'status.set(&config.flag_field, true);'
  new: ''
- file: guests/sdk/src/patterns/workload/mod.rs
  fault: 'an existing Deployment is not updated'
  old: 'Some(_) if !changes.is_empty() =>'
  new: 'Some(_) if false =>'
- file: guests/sdk/src/patterns/workload/mod.rs
  fault: 'the apply is not forced'
  old: 'Action::apply(&target, body).force()'
  new: 'Action::apply(&target, body)'
- file: guests/sdk/src/patterns/workload/mod.rs
  fault: 'Removed deletes nothing'
  old: 'plan.push(Action::delete(target));'
  new: ''
- file: guests/sdk/src/patterns/workload/mod.rs
  fault: 'Unmanaged is ignored'
  old: '"Unmanaged" => return Ok(Plan::new("it is Unmanaged")),'
  new: '"Unmanaged" => {}'
- file: guests/sdk/src/patterns/workload/operand.rs
  fault: 'the data of inputs is not digested'
  old: 'json!([name, salt, object["data"], object["binaryData"]])'
  new: 'json!([name, salt])'
- file: guests/sdk/src/patterns/workload/health.rs
  fault: 'a comparison is flipped: no Pod is available'
  old: 'available_replicas.unwrap_or(0) == 0'
  new: 'available_replicas.unwrap_or(0) != 0'
- file: guests/sdk/src/patterns/workload/health.rs
  fault: 'Degraded is never cleared'
  old: 'status.set_condition(degraded);'
  new: ''
- file: guests/sdk/src/patterns/endpoint_health.rs
  fault: 'any HTTP status is healthy'
  old: '(200..300).contains(&status)'
  new: 'status > 0'
- file: guests/sdk/src/patterns/endpoint_health.rs
  fault: 'a comparison is flipped: it is Unmanaged'
  old: 'management_state == "Unmanaged"'
  new: 'management_state != "Unmanaged"'
- file: guests/sdk/src/patterns/cluster_version/stages.rs
  fault: 'a stage does not wait for the one before'
  old: 'if work.waiting.is_some() {'
  new: 'if false {'
- file: guests/sdk/src/patterns/cluster_version/stages.rs
  fault: 'a guard is dropped: earlier stages are unchanged'
  old: 'if progress == Rollout::Complete {'
  new: 'if false {'
- file: guests/sdk/src/patterns/cluster_version/stages.rs
  fault: 'a rollout is not waited for'
  old: 'work.wait_or_assert(stage, &object, rollout::state(&object));'
  new: ''
- file: guests/sdk/src/patterns/cluster_version/stages.rs
  fault: 'the apply is not forced'
  old: '.force().preflight()'
  new: '.preflight()'
- file: guests/sdk/src/patterns/cluster_version/mod.rs
  fault: 'a guard is dropped: the owner is unchanged'
  old: 'plan.push(Action::assert(owner).if_unchanged(owner));'
  new: ''
- file: guests/sdk/src/patterns/cluster_version/mod.rs
  fault: 'an update is complete at once'
  old: 'work.waiting.is_none() && !was_complete'
  new: '!was_complete'
