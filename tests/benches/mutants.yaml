# Small faulty changes to the bundled modules, in guests/sdk/src/patterns. Those that do no harm say why.
# Models wrote and labelled them.
- file: version_annotation.rs
  fault: 'a guard is dropped: the workload is unchanged'
  old: 'desired).if_unchanged(workload);'
  new: 'desired);'
- file: version_annotation.rs
  fault: 'it does not wait for the rollout'
  old: '= rollout::state(workload) {'
  new: '= Rollout::Complete {'
- file: version_annotation.rs
  fault: 'a stuck rollout counts as done'
  old: 'Rollout::Waiting(why) | Rollout::Stuck(why) ='
  new: 'Rollout::Waiting(why) ='
- file: version_annotation.rs
  fault: 'a comparison is flipped: the version is reported'
  old: 'version_annotation) == Some(desired)'
  new: 'version_annotation) != Some(desired)'
- file: version_annotation.rs
  fault: 'any version counts as the desired one'
  old: 'version_annotation) == Some(desired)'
  new: 'version_annotation).is_some()'
- file: version_annotation.rs
  fault: 'the Event comes before the write'
  old: '.with(annotate).with(event)'
  new: '.with(event).with(annotate)'
  harmless: only an Event moves
- file: generation_gate/mod.rs
  fault: 'children are written only for a new spec'
  old: 'plan.extend(work.planner.children(owner, Vec::new()));'
  new: 'plan.extend(work.planner.children(owner, Vec::new()).into_iter().filter(|_| spec.is_new));'
- file: generation_gate/mod.rs
  fault: 'a guard is dropped: the children are as they were read'
  old: 'work.planner.status(writes, spec.is_new)'
  new: 'writes'
- file: generation_gate/mod.rs
  fault: 'the status is written before the children'
  old: 'plan.extend(work.planner.children(owner, Vec::new()));'
  new: 'let mut early = read_status(cx, config); early.observe_generation(); plan.extend(early.write()); plan.extend(work.planner.children(owner, Vec::new()));'
- file: generation_gate/mod.rs
  fault: 'the generation is never observed'
  old: 'status.observe_generation();'
  new: ''
- file: generation_gate/mod.rs
  fault: 'a comparison is flipped: no child is blocked'
  old: "if !work.obstacles.is_empty() {\n        return Ok(plan"
  new: "if work.obstacles.is_empty() {\n        return Ok(plan"
- file: generation_gate/children.rs
  fault: 'old children are not pruned'
  old: 'work.planner.unwanted = Some(unwanted.len());'
  new: ''
- file: generation_gate/children.rs
  fault: 'every child is create-only'
  old: 'let mut write = if child.create_only {'
  new: 'let mut write = if true {'
- file: generation_gate/children.rs
  fault: 'a child that differs is left'
  old: 'work.planner.add(write, &state);'
  new: 'if let ChildState::Outdated(..) = state { work.planner.targets.push(target.clone()); } else { work.planner.add(write, &state); }'
- file: generation_gate/children.rs
  fault: 'names are cut short'
  old: '&names::object(&kind, name)'
  new: '&name[..name.len().min(12)]'
- file: generation_gate/record.rs
  fault: 'a comparison is flipped: the generation is new'
  old: 'observed != Some(owner.generation())'
  new: 'observed == Some(owner.generation())'
- file: deployed_flag/lanes.rs
  fault: 'a Job is not suspended until it is recorded'
  old: 'spec["suspend"] = true.into();'
  new: ''
- file: deployed_flag/lanes.rs
  fault: 'a guard is dropped: the Job is unchanged'
  old: 'Action::patch(job, patch).if_unchanged(job)'
  new: 'Action::patch(job, patch)'
- file: deployed_flag/lanes.rs
  fault: 'a failed Job counts as a success'
  old: 'failed("JobFailed", "failed")'
  new: 'Outcome::Succeeded'
- file: deployed_flag/lanes.rs
  fault: 'a Job has no owner'
  old: '"ownerReferences": [owner.controller_reference()],'
  new: ''
- file: deployed_flag/lanes.rs
  fault: 'a Job that vanished is made again'
  old: '(Next::Create, _) => {'
  new: '(Next::Create | Next::Vanished, _) => {'
- file: deployed_flag/lanes.rs
  fault: 'a step is counted twice'
  old: 'lane.done += 1;'
  new: 'lane.done += 2;'
- file: deployed_flag/mod.rs
  fault: 'a comparison is flipped: the run is its own'
  old: 'run.uid == owner.uid()'
  new: 'run.uid != owner.uid()'
- file: deployed_flag/mod.rs
  fault: 'a guard is dropped: the owner is unchanged'
  old: 'plan.push(Action::assert(owner).if_unchanged(owner));'
  new: ''
- file: deployed_flag/mod.rs
  fault: 'the flag is never set'
  old: 'status.set(&config.flag_field, true);'
  new: ''
- file: workload/mod.rs
  fault: 'an existing Deployment is not updated'
  old: 'Some(_) if !changes.is_empty() =>'
  new: 'Some(_) if false =>'
- file: workload/mod.rs
  fault: 'the apply is not forced'
  old: 'Action::apply(&target, body).force()'
  new: 'Action::apply(&target, body)'
- file: workload/mod.rs
  fault: 'Removed deletes nothing'
  old: 'plan.push(Action::delete(target));'
  new: ''
- file: workload/mod.rs
  fault: 'Unmanaged is ignored'
  old: '"Unmanaged" => return Ok(Plan::new("it is Unmanaged")),'
  new: '"Unmanaged" => {}'
- file: workload/operand.rs
  fault: 'the data of inputs is not digested'
  old: 'json!([name, salt, object["data"], object["binaryData"]])'
  new: 'json!([name, salt])'
- file: workload/health.rs
  fault: 'a comparison is flipped: no Pod is available'
  old: 'available_replicas.unwrap_or(0) == 0'
  new: 'available_replicas.unwrap_or(0) != 0'
- file: workload/health.rs
  fault: 'Degraded is never cleared'
  old: 'status.set_condition(degraded);'
  new: ''
- file: endpoint_health.rs
  fault: 'any HTTP status is healthy'
  old: '(200..300).contains(&status)'
  new: 'status > 0'
- file: endpoint_health.rs
  fault: 'a comparison is flipped: it is Unmanaged'
  old: 'management_state == "Unmanaged"'
  new: 'management_state != "Unmanaged"'
- file: cluster_version/stages.rs
  fault: 'a stage does not wait for the one before'
  old: 'if work.waiting.is_some() {'
  new: 'if false {'
- file: cluster_version/stages.rs
  fault: 'a guard is dropped: earlier stages are unchanged'
  old: 'if progress == Rollout::Complete {'
  new: 'if false {'
- file: cluster_version/stages.rs
  fault: 'a rollout is not waited for'
  old: 'work.wait_or_assert(stage, &object, rollout::state(&object));'
  new: ''
- file: cluster_version/stages.rs
  fault: 'the apply is not forced'
  old: '.force().preflight()'
  new: '.preflight()'
- file: cluster_version/mod.rs
  fault: 'a guard is dropped: the owner is unchanged'
  old: 'plan.push(Action::assert(owner).if_unchanged(owner));'
  new: ''
- file: cluster_version/mod.rs
  fault: 'an update is complete at once'
  old: 'work.waiting.is_none() && !was_complete'
  new: '!was_complete'
